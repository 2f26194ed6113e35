package cli

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/spark-remote/spark-remote/internal/core/declared"
)

const checksIntroduction = `A target's file or a profile declares what healthy means:

  [[check]]
  http = "http://127.0.0.1:8080/healthz"
  contains = "ok"

A check has one subject, and any of that subject's keys.
`

// checksTopic is for help checks. Its text comes from the parser, and is made only on request.
func checksTopic() *cobra.Command {
	topic := &cobra.Command{Use: "checks", Short: "The subjects and keys of declared checks"}
	topic.SetHelpFunc(func(topic *cobra.Command, _ []string) { printGrammar(topic.OutOrStdout()) })
	return topic
}

func printGrammar(out io.Writer) {
	checks, waiver := declared.Grammar()
	isCommon := func(key string) bool {
		return !slices.ContainsFunc(checks, func(form declared.Form) bool { return !slices.Contains(form.Keys, key) })
	}
	isOwn := func(key string) bool { return !isCommon(key) }
	fmt.Fprint(out, checksIntroduction)
	for _, form := range checks {
		fmt.Fprintf(out, "\n%s: expects %s\n", form.Keys[0], form.Expects)
		printKeys(out, form, slices.DeleteFunc(slices.Clone(form.Keys[1:]), isCommon))
	}
	fmt.Fprint(out, "\nEvery check also takes:\n")
	printKeys(out, checks[0], slices.DeleteFunc(slices.Clone(checks[0].Keys), isOwn))
	fmt.Fprint(out, "\nA [[waive]] table skips a check until a day. It takes:\n")
	printKeys(out, waiver, waiver.Keys)
}

func printKeys(out io.Writer, form declared.Form, keys []string) {
	for _, key := range keys {
		if choices := form.Choices[key]; len(choices) > 0 {
			key += " = " + strings.Join(choices, " | ")
		}
		fmt.Fprintln(out, " ", key)
	}
}
