package sparkremote_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"

	sparkremote "github.com/spark-remote/spark-remote"
	"github.com/spark-remote/spark-remote/report"
	"github.com/spark-remote/spark-remote/sshlane"
	"github.com/spark-remote/spark-remote/targets"
)

// openThrowaway opens a client on an empty home.
func openThrowaway() (client *sparkremote.Client, remove func()) {
	home, err := os.MkdirTemp("", "example-")
	if err != nil {
		log.Fatal(err)
	}
	client, err = sparkremote.Open(sparkremote.Options{Home: home, Lanes: []sparkremote.Lane{sshlane.New()}, Caller: "example"})
	if err != nil {
		log.Fatal(err)
	}
	return client, func() { os.RemoveAll(home) }
}

// Without a fingerprint, Add connects to nothing and saves the target untrusted.
func ExampleClient_Add() {
	client, remove := openThrowaway()
	defer remove()

	added, err := client.Add(context.Background(), "web", sparkremote.AddOptions{
		Host: "web.example.com", User: "deploy", Tags: []string{"prod"},
		Settings: []targets.Setting{{Key: "expect.commands", Value: "git,rsync"}},
	})
	if err != nil {
		log.Fatal(err)
	}
	for _, check := range added.Results[0].Checks {
		fmt.Printf("%s %s: %s\nnext: %s\n", check.Status, check.ID, check.Summary, check.Next.Command)
	}
	// Output:
	// warn identity: not trusted yet
	// next: spark-remote trust web
}

func ExampleClient_Targets() {
	client, remove := openThrowaway()
	defer remove()
	client.Add(context.Background(), "web", sparkremote.AddOptions{Host: "web.example.com", User: "deploy"})
	client.Add(context.Background(), "box", sparkremote.AddOptions{Backend: targets.Local})

	listed, err := client.Targets()
	if err != nil {
		log.Fatal(err)
	}
	for _, result := range listed.Results {
		fmt.Println(result.Target, result.Backend, "network", result.Manifest.Network)
	}
	// Output:
	// box local network off
	// web ssh network on
}

// An error has a stable code, and the command to run next.
func ExampleClient_Doctor() {
	client, remove := openThrowaway()
	defer remove()
	client.Add(context.Background(), "web", sparkremote.AddOptions{Host: "web.example.com", User: "deploy"})

	_, err := client.Doctor(context.Background(), sparkremote.Selection{Names: []string{"wbe"}}, sparkremote.DoctorOptions{})
	if cause, ok := errors.AsType[*report.Error](err); ok {
		fmt.Printf("%s: %s\nnext: %s\n", cause.Code, cause.Message, cause.Next.Command)
	}
	// Output:
	// target_unknown: there is no target wbe; did you mean web?
	// next: spark-remote show web
}

// The manifest is a ceiling on what may be asked, and a refusal comes before any connection.
func ExampleClient_Smoke() {
	client, remove := openThrowaway()
	defer remove()
	client.Add(context.Background(), "vault", sparkremote.AddOptions{
		Host: "vault.example.com", User: "audit",
		Settings: []targets.Setting{{Key: "manifest.filesystem", Value: "none"}},
	})

	smoked, _ := client.Smoke(context.Background(), sparkremote.Selection{All: true}, sparkremote.SmokeOptions{DryRun: true})
	for _, result := range smoked.Results {
		fmt.Println(result.Target, result.Status, result.Error.Code)
	}
	// Output: vault refused policy_denied
}
