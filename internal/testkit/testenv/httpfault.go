package testenv

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
)

// An HTTPFault answers in place of a stand-in's handler, which it may call.
type HTTPFault func(w http.ResponseWriter, r *http.Request, serve http.HandlerFunc)

// Answering gives a fixed reply. The headers are names and values in turn.
func Answering(status int, body string, headers ...string) HTTPFault {
	return func(w http.ResponseWriter, _ *http.Request, _ http.HandlerFunc) {
		for i := 0; i < len(headers); i += 2 {
			w.Header().Set(headers[i], headers[i+1])
		}
		w.WriteHeader(status)
		io.WriteString(w, body)
	}
}

// LosingTheReply does the work, and drops the connection.
func LosingTheReply(_ http.ResponseWriter, r *http.Request, serve http.HandlerFunc) {
	serve(httptest.NewRecorder(), r)
	panic(http.ErrAbortHandler)
}

// StayingSilent never answers.
func StayingSilent(_ http.ResponseWriter, r *http.Request, _ http.HandlerFunc) {
	io.Copy(io.Discard, r.Body)
	<-r.Context().Done()
}

// Outages are the ways in which any HTTP service fails, by the words that should name each.
func Outages() map[string]HTTPFault {
	return map[string]HTTPFault{
		"a wait of 1h":    Answering(429, `{}`, "Retry-After", "3600"),
		"no time to wait": Answering(429, `{}`),
		"HTTP 500":        Answering(500, `{"message": "oops"}`),
		"HTML page":       Answering(403, "<html>denied</html>"),
		"redirect":        Answering(307, "", "Location", "http://127.0.0.1:1/"),
		"empty":           Answering(200, ""),
		"not understood":  Answering(200, `{"data": [1`),
		"cut short":       Answering(200, `[{"a"`, "Content-Length", "500"),
		"over 8 MiB":      Answering(200, strings.Repeat(" ", 9<<20)),
		"silent":          StayingSilent,
	}
}
