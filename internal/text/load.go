package text

import "fmt"

// LoadWords name what a lane's rate and concurrency count.
type LoadWords struct{ Case, Stream string }

// WordsOfLoad keeps a rate of whole sessions from being read as one of requests, which may be many times higher.
func WordsOfLoad(multiTurn bool) LoadWords {
	if multiTurn {
		return LoadWords{Case: "session", Stream: "session"}
	}
	return LoadWords{Case: "request", Stream: "stream"}
}

// Rate adds the unit to a number of cases a second.
func (w LoadWords) Rate(number string) string { return fmt.Sprintf("%s %ss/s", number, w.Case) }
