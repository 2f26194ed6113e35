//go:build unix

package dockerlane

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/sandbox"
)

const (
	defaultHost = "unix:///var/run/docker.sock"
	maxAnswer   = 16 << 20
)

var errNotFound = errors.New("not found")

// A daemon is reached in two ways. The docker client runs containers, with flags
// that a reader can check. Questions go straight to the socket, since starting
// the client for each would cost a third as much as the container.
type daemon struct {
	client string // the docker program
	socket string
}

// findSocket looks where the docker client would.
func findSocket(ctx context.Context, client string) (string, error) {
	host := os.Getenv("DOCKER_HOST")
	if name := cmp.Or(os.Getenv("DOCKER_CONTEXT"), currentContext(), "default"); host == "" && name != "default" {
		const hostFormat = "{{.Endpoints.docker.Host}}"
		ask := exec.CommandContext(ctx, client, "context", "inspect", "--format", hostFormat, "--", name)
		ask.WaitDelay = time.Second
		answer, err := ask.Output()
		if host = strings.TrimSpace(string(answer)); err != nil || host == "" {
			return "", sandbox.Missing(fault.OnClient("docker context ls"), "Docker's context %q can't be read", name)
		}
	}
	socket, local := strings.CutPrefix(cmp.Or(host, defaultHost), "unix://")
	if !local {
		// Only the scheme is shown, since the rest may hold a password.
		scheme, _, found := strings.Cut(host, "://")
		if !found {
			scheme = "tcp"
		}
		return "", sandbox.Missing(fault.OnClient("unset DOCKER_HOST DOCKER_CONTEXT; docker context use default"),
			"Docker is set to reach its daemon by %s, but the docker backend mounts folders of this machine, "+
				"so it needs a unix:// socket", scheme)
	}
	return socket, nil
}

// currentContext is empty if the file can't be read, as it is for the client.
func currentContext() string {
	home, _ := os.UserHomeDir()
	var config struct{ CurrentContext string }
	if dir := os.Getenv("DOCKER_CONFIG"); dir != "" || home != "" {
		text, _ := os.ReadFile(filepath.Join(cmp.Or(dir, filepath.Join(home, ".docker")), "config.json"))
		json.Unmarshal(text, &config)
	}
	return config.CurrentContext
}

// argv keeps the user's configuration from the client, which would copy proxy
// addresses and their passwords from it into every container.
func (d daemon) argv(args ...string) []string {
	return append([]string{d.client, "--config", "/nonexistent", "--host", "unix://" + d.socket}, args...)
}

// clientEnv is what a wrapper, such as snap's, needs to find the real client.
func clientEnv() []string { return []string{"PATH=" + os.Getenv("PATH"), "HOME=" + os.Getenv("HOME")} }

// send makes one request. Paths carry no API version: each daemon serves a
// different range, and the few fields that we read are in all of them.
func (d daemon) send(ctx context.Context, method, path string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, method, "http://docker"+path, nil)
	if err != nil {
		return nil, err
	}
	transport := &http.Transport{DisableKeepAlives: true,
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", d.socket)
		}}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxAnswer))
	switch {
	case response.StatusCode == http.StatusNotFound:
		return nil, errNotFound
	case response.StatusCode >= 300:
		var failure struct{ Message string }
		json.Unmarshal(body, &failure)
		return nil, fmt.Errorf("it answered: %.300s", cmp.Or(failure.Message, response.Status))
	}
	return body, err
}

func ask[Answer any](ctx context.Context, d daemon, path string) (answer Answer, err error) {
	body, err := d.send(ctx, http.MethodGet, path)
	if err == nil {
		err = json.Unmarshal(body, &answer)
	}
	return answer, err
}
