package document

import "github.com/orchestrator/orchestrator/internal/text"

// Origin is how the reader came by a document. It is no part of the result, and serves the commands that its report
// suggests.
type Origin struct {
	// Connection holds the flags that reach the controller or the data folder. It never holds a token.
	Connection []string
	// OutFolder is where the reader's command wrote its reports, if it did.
	OutFolder string
	// SourceFile is set for a document that was analysed from a file, of which no controller need know.
	SourceFile string
}

// SetOrigin also completes the commands that are stored in a history's changes.
func (s *Study) SetOrigin(origin Origin) {
	s.Origin = origin
	if s.History == nil || len(s.Connection) == 0 {
		return
	}
	for i, change := range s.Changes {
		if change.Bisect != "" {
			s.Changes[i].Bisect += " " + text.ShellWords(s.Connection...)
		}
	}
}
