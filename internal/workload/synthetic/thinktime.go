package synthetic

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/orchestrator/orchestrator/internal/workload/cases"
)

// count is a length that may be zero.
type count struct{ length }

func (c *count) UnmarshalJSON(source []byte) error { return c.parse(source, 0) }

// thinkTime has the forms of a length, with durations for numbers. It is drawn in milliseconds.
type thinkTime struct {
	milliseconds length
	spelled      string
}

// jsonNumeric finds the numbers of a JSON value, and its texts that start as one.
var jsonNumeric = regexp.MustCompile(`"?[-+.\d][^",\]}\s]*"?`)

func (t thinkTime) MarshalJSON() ([]byte, error) { return json.RawMessage(t.spelled), nil }

func (t *thinkTime) UnmarshalJSON(source []byte) error {
	valid := true
	inMilliseconds := jsonNumeric.ReplaceAllStringFunc(string(source), func(value string) string {
		duration, err := time.ParseDuration(strings.Trim(value, `"`))
		valid = valid && err == nil && duration >= 0 && duration <= cases.MaxDelay
		return strconv.FormatInt(duration.Round(time.Millisecond).Milliseconds(), 10)
	})
	t.spelled = string(source)
	if !valid || t.milliseconds.parse([]byte(inMilliseconds), 0) != nil {
		return fmt.Errorf("expected a duration with its unit, from 0s to 1h, a list of them, {min, max} or "+
			"{mean, stddev}, found %.80s", source)
	}
	return nil
}

func (t thinkTime) draw(random *rand.Rand) time.Duration {
	return min(time.Duration(t.milliseconds.draw(random))*time.Millisecond, cases.MaxDelay)
}
