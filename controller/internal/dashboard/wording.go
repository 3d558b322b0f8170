package dashboard

import (
	"cmp"
	"html/template"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/dustin/go-humanize"

	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/study"
	"github.com/orchestrator/orchestrator/internal/text"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// wording is what templates may call. Text from users and servers goes through plain.
var wording = template.FuncMap{
	"plain":    text.Lines,
	"sentence": sentence,
	"capital":  capital,
	"number":   func(n int) string { return humanize.Comma(int64(n)) },
	"size":     func(bytes int64) string { return humanize.Bytes(uint64(bytes)) },
	"moment":   func(unixUs int64) string { return time.UnixMicro(unixUs).UTC().Format(time.RFC3339) },
	"ago":      func(unixUs int64) string { return ago(time.UnixMicro(unixUs), time.Now()) },
	"unusual":  func(priority string) string { return strings.TrimPrefix(priority, experiment.NormalPriority) },
	"took":     took,
	"pathOf":   pathOf,
}

func sentence(message string) string {
	if message == "" {
		return ""
	}
	return text.Lines(capital(strings.TrimSuffix(message, ".")) + ".")
}

func capital(words string) string {
	_, size := utf8.DecodeRuneInString(words)
	return strings.ToUpper(words[:size]) + words[size:]
}

// ago gives a date where "3 weeks ago" would be too vague to find an experiment by.
func ago(then, now time.Time) string {
	if now.Sub(then) > 7*24*time.Hour {
		return then.UTC().Format("2 Jan 2006")
	}
	return humanize.RelTime(then, now, "ago", "from now")
}

// took is empty for what has not ended.
func took(e *pb.Experiment) string {
	if e.EndedUnixUs == 0 {
		return ""
	}
	return roughly(time.Duration(e.EndedUnixUs-e.SubmittedUnixUs) * time.Microsecond)
}

// roughly keeps two units.
func roughly(d time.Duration) string {
	if d.Round(time.Second) >= time.Hour {
		return strings.TrimSuffix(d.Round(time.Minute).String(), "0s")
	}
	return max(time.Second, d.Round(time.Second)).String()
}

// pathOf takes the id of an experiment or a study.
func pathOf(id string) string {
	if study.IsID(id) {
		return "/studies/" + id
	}
	return "/experiments/" + id
}

// originOf makes the commands that a page suggests reach this controller, by the address that the reader did.
func originOf(r *http.Request) document.Origin {
	address := &url.URL{Host: r.Host}
	hostAndPort := net.JoinHostPort(address.Hostname(), cmp.Or(address.Port(), "443"))
	return document.Origin{Connection: []string{"--controller", hostAndPort}}
}

// connectionOf spells those flags for a shell.
func connectionOf(r *http.Request) string { return text.ShellWords(originOf(r).Connection...) }
