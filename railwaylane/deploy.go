package railwaylane

import (
	"archive/tar"
	"cmp"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/core/lane"
	"github.com/spark-remote/spark-remote/redact"
	"github.com/spark-remote/spark-remote/report"
)

const logLines = 20

func (c *conn) Service(ctx context.Context) (lane.Service, error) {
	if c.chosen == nil {
		return lane.Service{}, fault.New(report.ConfigInvalid, fault.Ours("set %s service=NAME", c.target.Name),
			"the target names no service, and an app needs one")
	}
	type reply struct {
		Deployments     page[deployment]
		ServiceInstance *struct{ ActiveDeployments []deployment }
	}
	which := variables{Project: c.projectID, Environment: c.target.Environment, Service: c.chosen.ServiceID}
	got, err := query[reply](ctx, c, "list deployments", deploymentsQuery, which)
	if err != nil {
		return lane.Service{}, err
	}
	if got.ServiceInstance == nil {
		return lane.Service{}, c.client.Unavailable("Railway's reply left out the service")
	}
	s := c.describeService()
	all := got.Deployments.nodes()
	for _, active := range got.ServiceInstance.ActiveDeployments {
		if !slices.ContainsFunc(all, func(d deployment) bool { return d.ID == active.ID }) {
			all = append(all, active)
		}
	}
	slices.SortStableFunc(all, func(a, b deployment) int { return b.CreatedAt.Compare(a.CreatedAt) })
	for _, d := range all {
		if !isID(d.ID) {
			return lane.Service{}, c.client.Unavailable("Railway lists a deployment under %q, which is no id",
				c.client.Quote(d.ID))
		}
		isThisOne := func(active deployment) bool { return active.ID == d.ID }
		isActive := slices.ContainsFunc(got.ServiceInstance.ActiveDeployments, isThisOne)
		wentLive := slices.Contains([]string{"SUCCESS", "SLEEPING", "CRASHED"}, d.Status)
		if s.Live == "" && wentLive && (isActive || d.isScheduled(*c.chosen)) {
			s.Live, s.Health = d.ID, c.describeHealth(d)
		}
		s.Deployments = append(s.Deployments, c.convert(d))
	}
	return s, nil
}

func (c *conn) describeService() lane.Service {
	s := lane.Service{
		Provider: "Railway", Address: c.client.Quote(c.environmentName + "/" + c.chosen.ServiceName),
		Public: c.chosen.domains(),
		Health: c.describeHealth(deployment{}),
		RollbackCaveat: "Railway's rollback restores the old variables too, " +
			"and needs an image that your plan still keeps",
	}
	return s
}

// describeHealth says where each path comes from. A folder's own file overrides the dashboard, and never updates it.
func (c *conn) describeHealth(live deployment) string {
	const file = ", unless the folder's railway.toml or railway.json sets "
	text := "the dashboard names no health check path, so Railway only starts it" + file + "one"
	if path := c.chosen.HealthcheckPath; path != "" {
		text = "Railway waits for a 200 from " + c.client.Quote(path) + file + "another path"
	}
	if path := live.meta().ServiceManifest.Deploy.HealthcheckPath; path != "" && path != c.chosen.HealthcheckPath {
		text += "; the live deployment was checked at " + c.client.Quote(path)
	}
	return text
}

func (c *conn) convert(d deployment) lane.Deployment {
	m := d.meta()
	return lane.Deployment{
		ID: d.ID, State: d.state(*c.chosen), Status: c.client.Quote(d.describe(*c.chosen)),
		CanRollBack: d.CanRollback, PartlyServes: d.partlyServes(),
		Metadata: string(d.Meta), Source: cmp.Or(m.ImageDigest, m.CLIMessage, m.CommitHash),
	}
}

func (c *conn) Deployment(ctx context.Context, id string) (lane.Deployment, error) {
	which := variables{ID: id}
	got, err := query[struct{ Deployment deployment }](ctx, c, "read the deployment", deploymentQuery, which)
	if err == nil && got.Deployment.ID != id {
		err = c.client.Unavailable("Railway's reply is not about the deployment %s", id)
	}
	return c.convert(got.Deployment), err
}

// Log takes the start's output if there is any, since the build has then succeeded.
func (c *conn) Log(ctx context.Context, id string) (lines []string, err error) {
	type reply struct{ BuildLogs, DeploymentLogs []struct{ Message string } }
	for _, text := range []string{startLogQuery, buildLogQuery} {
		var got reply
		got, err = query[reply](ctx, c, "read the log", text, variables{ID: id})
		for _, entry := range slices.Concat(got.BuildLogs, got.DeploymentLogs) {
			lines = append(lines, entry.Message)
		}
		if len(lines) > 0 {
			// A secret may span lines, so they are redacted together, and cut afterwards.
			lines = strings.Split(redact.String(strings.Join(lines, "\n"), c.token.Value), "\n")
			return lines[max(len(lines)-logLines, 0):], nil
		}
	}
	return nil, err
}

func (c *conn) Upload(ctx context.Context, archive io.Reader, note string) (string, error) {
	const step = "upload the release"
	spool, err := os.CreateTemp("", "spark-remote-upload-")
	if err != nil {
		return "", fault.From(err)
	}
	os.Remove(spool.Name())
	defer os.Remove(spool.Name()) // Windows could not remove it while it was open.
	defer spool.Close()
	if err := repack(spool, archive); err != nil {
		return "", fault.From(err)
	}
	size, _ := spool.Seek(0, io.SeekCurrent)
	request, err := c.request(ctx, c.uploadURL(note), "application/gzip", io.NewSectionReader(spool, 0, size))
	if err != nil {
		return "", err
	}
	request.ContentLength = size
	reply, err := c.client.Send(request, step)
	if err != nil {
		return "", mayHaveActed(err)
	}
	var answer struct{ DeploymentID, Message string }
	json.Unmarshal(reply.Body, &answer)
	switch {
	case reply.Status == http.StatusOK && isID(answer.DeploymentID):
		return answer.DeploymentID, nil
	case reply.Status == http.StatusRequestEntityTooLarge:
		return "", fault.New(report.DeployNotStarted, fault.Ours("deploy --help"),
			"Railway refused the release as too large, at %d MB compressed", size/1e6)
	case reply.Status == http.StatusBadRequest && !reply.IsHTML():
		return "", fault.New(report.DeployNotStarted, fault.OnClient("railway open"),
			"Railway refused the release: %s", cmp.Or(c.client.Quote(answer.Message), "it gave no reason"))
	case reply.Status/100 == 4:
		return "", c.explain(reply, step, answer.Message)
	}
	return "", mayHaveActed(c.explain(reply, step, answer.Message))
}

// uploadURL is beside the GraphQL endpoint, so the token goes to no other host.
func (c *conn) uploadURL(note string) string {
	address, _ := url.Parse(c.endpoint)
	address.Path = fmt.Sprintf("/project/%s/environment/%s/up", c.projectID, c.target.Environment)
	address.RawQuery = url.Values{"serviceId": {c.chosen.ServiceID}, "message": {note}}.Encode()
	return address.String()
}

// repack compresses an archive, and starts each name with ./ as Railway's CLI does.
func repack(to io.Writer, from io.Reader) error {
	compressed := gzip.NewWriter(to)
	reader, writer := tar.NewReader(from), tar.NewWriter(compressed)
	for {
		header, err := reader.Next()
		if err == io.EOF {
			return errors.Join(writer.Close(), compressed.Close())
		} else if err != nil {
			return err
		}
		header.Name = "./" + header.Name
		if err := writer.WriteHeader(header); err != nil {
			return err
		}
		if _, err := io.Copy(writer, reader); err != nil {
			return err
		}
	}
}

func (c *conn) RollBack(ctx context.Context, id string) error {
	const step = "roll back"
	request, err := c.operation(ctx, rollbackMutation, variables{ID: id})
	if err != nil {
		return err
	}
	reply, err := c.client.Send(request, step)
	if err != nil {
		return mayHaveActed(err)
	}
	got, err := decode[struct{ DeploymentRollback *bool }](c, reply, step)
	switch {
	case err != nil && (reply.Status/100 == 4 || !fault.Is(err, report.BackendUnavailable)):
		return err
	case err != nil:
		return mayHaveActed(err)
	case got.DeploymentRollback == nil:
		return mayHaveActed(c.client.Unexpected(reply, step, ""))
	case !*got.DeploymentRollback:
		return c.client.Unavailable("Railway declined to roll back to %s", id)
	}
	return nil
}

func mayHaveActed(err error) error {
	failure := fault.From(err)
	failure.Cause = lane.ErrMayHaveActed
	return failure
}
