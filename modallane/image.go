package modallane

import (
	"cmp"
	"context"
	"strings"
	"time"

	modal "github.com/modal-labs/modal-client/go"
	pb "github.com/modal-labs/modal-client/go/proto/modal_proto"
	"google.golang.org/grpc/codes"

	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/units"
	"github.com/spark-remote/spark-remote/internal/core/lane"
	"github.com/spark-remote/spark-remote/internal/core/lane/objects"
	"github.com/spark-remote/spark-remote/report"
)

const (
	defaultImage = "alpine:3.21"
	// defaultGPUImage has glibc, which the nvidia-smi that Modal supplies needs.
	defaultGPUImage = "debian:12-slim"
	buildTries      = 3
)

func (c *conn) imageName() string {
	if c.target.GPU != "" {
		return cmp.Or(c.target.Image, defaultGPUImage)
	}
	return cmp.Or(c.target.Image, defaultImage)
}

// A login is one way in which Modal pulls a private image. The values never pass through us.
type login struct {
	keys []string
	pull func(images modal.ImageService, name string, secret *modal.Secret) *modal.Image
}

// loginsFor lists the ways that an image's registry takes, its own first.
func loginsFor(image string) []login {
	password := login{
		[]string{"REGISTRY_USERNAME", "REGISTRY_PASSWORD"},
		func(images modal.ImageService, name string, secret *modal.Secret) *modal.Image {
			return images.FromRegistry(name, &modal.ImageFromRegistryParams{Secret: secret})
		},
	}
	fromAWS := func(images modal.ImageService, name string, secret *modal.Secret) *modal.Image {
		return images.FromAwsEcr(name, secret, nil)
	}
	fromGoogle := func(images modal.ImageService, name string, secret *modal.Secret) *modal.Image {
		return images.FromGcpArtifactRegistry(name, secret, nil)
	}
	switch host, _, _ := strings.Cut(image, "/"); {
	case strings.Contains(host, ".dkr.ecr."):
		return []login{
			{[]string{"AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_REGION"}, fromAWS},
			{[]string{"AWS_ROLE_ARN", "AWS_REGION"}, fromAWS},
			password,
		}
	case strings.HasSuffix(host, ".pkg.dev"), strings.HasSuffix("."+host, ".gcr.io"):
		return []login{{[]string{"SERVICE_ACCOUNT_JSON"}, fromGoogle}, password}
	}
	return []login{password}
}

// describeImage names the image to the SDK. It builds nothing.
func (c *conn) describeImage(ctx context.Context) (*modal.Image, error) {
	name, secretName := c.imageName(), c.target.ImageSecret
	if secretName == "" {
		return c.client.Images.FromRegistry(name, nil), nil
	}
	next := c.environment.command("secret list")
	var needs []string
	for _, way := range loginsFor(name) {
		seen, secret := c.lookUpSecret(ctx, secretName, way.keys)
		switch {
		case seen.Presence == objects.Missing:
			return nil, fault.New(report.ConfigInvalid, next, "image_secret is %q, but %s", secretName, seen.Found)
		case seen.Presence == objects.Unknown:
			failure := fault.New(report.BackendUnavailable, next,
				"could not look for the Secret %q: %s", secretName, seen.Problem)
			failure.Retriable, failure.NeedsHuman = !seen.Forbidden, seen.Forbidden
			return nil, failure
		case len(seen.MissingKeys) == 0:
			return way.pull(c.client.Images, name, secret), nil
		}
		needs = append(needs, strings.Join(seen.MissingKeys, ", "))
	}
	return nil, fault.New(report.ConfigInvalid, next,
		"the Secret %q lacks keys with which Modal pulls %s: %s", secretName, name, strings.Join(needs, "; or "))
}

// judgeImageSecret can't tell whether the registry takes the values.
func (c *conn) judgeImageSecret(ctx context.Context) []report.Check {
	const id = "image_secret"
	if c.target.ImageSecret == "" {
		return nil
	}
	if _, err := c.describeImage(ctx); err != nil {
		return []report.Check{fault.Failed(id, fault.From(err).Next, "%v", err)}
	}
	return []report.Check{fault.Passed(id, "%s has the keys that the registry needs", c.target.ImageSecret)}
}

// buildImage stops the target's clock only once Modal says that it has to build,
// so that a silent service still fails within the target's own time.
func (c *conn) buildImage(ctx context.Context) (*modal.Image, error) {
	name := c.imageName()
	image, err := c.describeImage(ctx)
	if err != nil {
		return nil, err
	}
	if name != defaultImage {
		// An image's entry point would be put in front of our command.
		image = image.DockerfileCommands([]string{"ENTRYPOINT []"}, nil)
	}
	building, cancel := context.WithTimeout(ctx, c.lane.patience.build)
	defer cancel()
	var resume func()
	building = watching(building, func(reply *pb.ImageGetOrCreateResponse) {
		if resume == nil && reply.GetResult().GetStatus() == pb.GenericResult_GENERIC_STATUS_UNSPECIFIED {
			resume = lane.Pause(ctx)
			c.lane.env.Progress(c.target.Name, "building the image "+name+"; only the first use waits for this")
		}
	})
	building = watching(building, func(reply *pb.ImageJoinStreamingResponse) {
		if logs := reply.GetTaskLogs(); len(logs) > 0 {
			text := strings.TrimSpace(logs[len(logs)-1].GetData())
			if line := c.account.quote(text[strings.LastIndexAny(text, "\r\n")+1:]); line != "" {
				c.lane.env.Progress(c.target.Name, "building the image: "+line)
			}
		}
	})
	started := time.Now()
	built, err := image.Build(building, c.app, nil)
	if resume != nil {
		// The SDK gives up on a build whose log breaks off. Asking again joins the same build.
		for tries := 1; tries < buildTries && hasCode(err, codes.Unavailable) && rest(building); tries++ {
			built, err = image.Build(building, c.app, nil)
		}
		resume()
	}
	switch {
	case err == nil:
		return built, nil
	case time.Since(started) >= c.lane.patience.build:
		return nil, fault.New(report.BackendUnavailable, fault.Ours("smoke %s --doctor", c.target.Name),
			"Modal did not finish building the image %s in %v; no sandbox was started",
			name, units.Duration(c.lane.patience.build))
	}
	return nil, c.explain(ctx, "build the image "+name, err)
}
