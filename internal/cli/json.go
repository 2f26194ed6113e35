package cli

import (
	"bufio"
	"bytes"
	"encoding/json"
	"io"

	"github.com/spark-remote/spark-remote/report"
)

func indentingEncoder(to io.Writer, margin string) *json.Encoder {
	encoder := json.NewEncoder(to)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent(margin, "  ")
	return encoder
}

// writeJSON prints a command's document.
func writeJSON(to io.Writer, document any) error {
	if r, isReport := document.(*report.Report); isReport && len(r.Results) > 1 {
		return writeResultByResult(to, *r)
	}
	return indentingEncoder(to, "").Encode(document)
}

// writeResultByResult gives the encoder's own text. The encoder would hold all of it twice,
// and for a large fleet that is more memory than the rest of the command takes.
func writeResultByResult(to io.Writer, r report.Report) error {
	results := r.Results
	r.Results = []report.Result{}
	var frame, one bytes.Buffer
	if err := indentingEncoder(&frame, "").Encode(r); err != nil {
		return err
	}
	const opening, margin = `"results": [`, "    "
	head, tail, _ := bytes.Cut(frame.Bytes(), []byte(opening))
	out := bufio.NewWriterSize(to, 64<<10)
	out.Write(head)
	encoder, before := indentingEncoder(&one, margin), opening
	for i := range results {
		one.Reset()
		if err := encoder.Encode(&results[i]); err != nil {
			return err
		}
		out.WriteString(before + "\n" + margin)
		out.Write(bytes.TrimSuffix(one.Bytes(), []byte("\n")))
		before = ","
	}
	out.WriteString("\n  ")
	out.Write(tail)
	return out.Flush()
}
