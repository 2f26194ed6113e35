package main

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"
	"github.com/spf13/pflag"

	"github.com/spark-remote/spark-remote/internal/cli"
)

const zshCompletion = "share/zsh/site-functions/_spark-remote"

// manuals are a man page for each command, and the shells' completions. Those
// call the program, which is how target names and tags complete.
func manuals(from source) (files []file, failure error) {
	add := func(path string, write func(io.Writer) error) {
		var text bytes.Buffer
		failure = errors.Join(failure, write(&text))
		files = append(files, file{path: path, data: text.Bytes()})
	}
	root := cli.Commands()
	root.InitDefaultCompletionCmd()
	root.DisableAutoGenTag = true
	add("share/bash-completion/completions/spark-remote", func(w io.Writer) error {
		return root.GenBashCompletionV2(w, true)
	})
	add("share/fish/vendor_completions.d/spark-remote.fish", func(w io.Writer) error {
		return root.GenFishCompletion(w, true)
	})
	add(zshCompletion, root.GenZshCompletion)

	var document func(*cobra.Command)
	document = func(command *cobra.Command) {
		asMarkdown(command)
		header := doc.GenManHeader{
			Section: "1",
			Date:    &from.date,
			Source:  "spark-remote " + from.version,
			Manual:  "spark-remote manual",
		}
		add("share/man/man1/"+strings.ReplaceAll(command.CommandPath(), " ", "-")+".1", func(w io.Writer) error {
			return doc.GenMan(command, &header, w)
		})
		for _, child := range command.Commands() {
			if child.IsAvailableCommand() {
				document(child)
			}
		}
	}
	document(root)
	return files, failure
}

// asMarkdown escapes a command's help, which is plain text that cobra will read as Markdown.
func asMarkdown(command *cobra.Command) {
	escape := strings.NewReplacer(`\`, `\\`, "*", `\*`, "_", `\_`, "<", `\<`, ">", `\>`, "[", `\[`, "`", "\\`").Replace
	var long strings.Builder
	for line := range strings.Lines(command.Long) {
		if strings.HasPrefix(line, "  ") || strings.HasPrefix(line, "\t") {
			long.WriteString("    " + strings.TrimPrefix(line, "\t")) // set as it stands
		} else {
			long.WriteString(escape(line))
		}
	}
	command.Long = long.String()
	command.LocalFlags().VisitAll(func(flag *pflag.Flag) {
		_, usage := pflag.UnquoteUsage(flag)
		flag.Usage = escape(usage)
	})
}

// manualPages keep their places, so that the links between them work.
func manualPages(from source) (pages []file, err error) {
	root := os.DirFS(from.dir)
	for _, pattern := range []string{"*.md", "docs/*.md", "docs/*/*"} {
		paths, _ := fs.Glob(root, pattern)
		for _, path := range paths {
			data, err := fs.ReadFile(root, path)
			if err != nil {
				return nil, err
			}
			pages = append(pages, file{path: path, data: data})
		}
	}
	return pages, nil
}
