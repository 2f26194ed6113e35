package targets

import (
	"strings"
	"time"
	"unicode"

	"github.com/spark-remote/spark-remote/internal/base/names"
	"github.com/spark-remote/spark-remote/internal/base/plainenv"
	"github.com/spark-remote/spark-remote/internal/base/tomlfile"
	"github.com/spark-remote/spark-remote/internal/core/backend/cards"
)

func (t *Target) validateSandbox(c *tomlfile.Checker) {
	c.IfSet(names.IsWord(t.Profile, 128, "._-"), "profile",
		"is %q, but may hold only letters, digits and . _ -", t.Profile)
	c.IfSet(names.IsWord(t.Environment, 64, "._-"), "environment",
		"is %q, but may hold only letters, digits and . _ -", t.Environment)
	c.IfSet(names.IsWord(t.Image, 512, "._-/:@") && names.IsAlnum(rune(t.Image[0])), "image",
		"is %q, which is not an image reference such as alpine:3.21", t.Image)
	t.validateModal(c)
	c.IfSet(t.Runtime == "runc" || t.Runtime == "runsc", "runtime",
		"is %q, but must be runc or runsc (gVisor)", t.Runtime)
	c.IfSet(t.CPU >= 0.125 && t.CPU <= 256, "cpu", "is %v, but must be from 0.125 to 256 cores", t.CPU)
	c.IfSet(t.Memory >= 16<<20 && t.Memory <= 1<<40, "memory", "is %v, but must be from 16 MiB to 1 TiB", t.Memory)
	c.IfSet(t.Processes >= 16 && t.Processes <= 1<<16, "processes", "is %d, but must be from 16 to 65536", t.Processes)
	c.IfSet(t.Scratch >= 1<<20 && t.Scratch <= 1<<40, "scratch", "is %v, but must be from 1 MiB to 1 TiB", t.Scratch)
	c.IfSet(names.IsWord(t.Template, 256, "._-/:"), "template",
		"is %q, which is not a template's name or id, such as base", t.Template)
	c.IfSet(t.Service != "" && len(t.Service) <= 256 && !strings.ContainsFunc(t.Service, unicode.IsControl), "service",
		"is %q, which is not a service's name or id", t.Service)
	for _, folder := range t.Mounts {
		c.Require(isFullPath(folder), "mounts",
			"holds %q; give a folder's full path, or one that starts with ~/", folder)
	}
	envProblem := plainenv.Problem(t.Env, "pass it to run with --secret or --secret-env")
	c.Require(envProblem == "", "env", "%s", envProblem)
	c.IfSet(t.Monitor == "qemu" || t.Monitor == "firecracker", "monitor",
		"is %q, but must be qemu or firecracker", t.Monitor)
	c.IfSet(t.Accelerator == "kvm" || t.Accelerator == "emulate", "accelerator",
		"is %q, but must be kvm or emulate", t.Accelerator)
	c.IfSet(t.Accelerator != "emulate" || t.Monitor != "firecracker", "accelerator",
		"is emulate, but Firecracker needs kvm")
	c.IfSet(isFullPath(t.Kernel), "kernel", "is %q; give a file's full path, or one that starts with ~/", t.Kernel)
	c.IfSet(isFullPath(t.RootFS), "rootfs", "is %q; give a file's full path, or one that starts with ~/", t.RootFS)
	lifetime := time.Duration(t.Lifetime)
	c.IfSet(lifetime >= 10*time.Second && lifetime <= 24*time.Hour && lifetime%time.Second == 0,
		"lifetime", "is %v, but must be whole seconds from 10s to 24h", t.Lifetime)
}

func (t *Target) validateModal(c *tomlfile.Checker) {
	_, err := cards.Parse(t.GPU)
	c.IfSet(err == nil, "gpu", "is %q, but %v", t.GPU, err)
	// The value is not repeated, since a mistaken one may be the password itself.
	c.IfSet(names.IsWord(t.ImageSecret, 64, "._-"), "image_secret",
		"must be the name of a Modal Secret: at most 64 letters, digits and . _ -")
	c.IfSet(t.Image != "", "image_secret", "needs an image to pull; set image too")
	c.IfSet(len(t.Regions) <= 32, "regions", "lists %d regions; the limit is 32", len(t.Regions))
	for _, region := range t.Regions {
		c.Require(names.IsWord(region, 64, "-") && region == strings.ToLower(region), "regions",
			`holds %q, which is not a region's name, such as "eu" or "us-west"`, region)
	}
}

func isFullPath(path string) bool {
	return (strings.HasPrefix(path, "/") || strings.HasPrefix(path+"/", "~/")) &&
		!strings.ContainsFunc(path, unicode.IsControl)
}
