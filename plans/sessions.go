package plans

import (
	"net/http"

	"github.com/orchestrator/orchestrator/internal/serving/header"
)

func (l *loader) checkSessionHeader(name *string) {
	if !l.Given(name) || l.isWrong(name) {
		return
	}
	if err := header.Check(*name, ""); err != nil {
		l.Fault(name, "%v; give only the name, such as X-Session-ID", err)
		return
	}
	spelled := http.CanonicalHeaderKey(*name)
	if header.IsAgents(spelled) || spelled == "Authorization" {
		l.Fault(name, "the header %s has a meaning of its own, so it cannot name a session", spelled)
		return
	}
	for _, arm := range l.schedule.Arms {
		if _, fixed := arm.Headers[spelled]; fixed {
			l.Fault(name, "arm %s sets %s under headers, which would give all sessions one value", arm.Name, spelled)
			return
		}
	}
}
