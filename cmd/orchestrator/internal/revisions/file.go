// Package revisions lists what a bisection searches, the good end first: the commits of a git range, or the lines of a
// file. Each is text, and one that a command could take for anything else is refused.
package revisions

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/orchestrator/orchestrator/internal/study"
	"github.com/orchestrator/orchestrator/internal/text"
	"github.com/orchestrator/orchestrator/plans"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// maxFileBytes has room for the most values at their greatest length.
const maxFileBytes = 4 << 20

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// FromFile reads one value from each line, but for blank lines and those that start with #.
func FromFile(path string) ([]*pb.Revision, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(text.Decode(file), maxFileBytes+1))
	if err != nil {
		return nil, err
	}
	if len(content) > maxFileBytes {
		return nil, fmt.Errorf("%s is larger than the limit of %d MiB", path, maxFileBytes>>20)
	}
	return parse(path, string(content))
}

func parse(path, content string) (revisions []*pb.Revision, err error) {
	lineOf := map[string]int{}
	for i, line := range strings.Split(lineEnds.Replace(content), "\n") {
		value := strings.TrimSpace(line)
		if value == "" || strings.HasPrefix(value, "#") {
			continue
		}
		if err := checkLine(value, lineOf); err != nil {
			return nil, fmt.Errorf("%s:%d: %w", path, i+1, err)
		}
		lineOf[value] = i + 1
		revisions = append(revisions, &pb.Revision{Value: value})
	}
	if len(revisions) < 2 {
		return nil, fmt.Errorf("%s has %s; give one a line, from the good one to the bad one",
			path, text.Count(len(revisions), "value"))
	}
	return revisions, nil
}

func checkLine(value string, lineOf map[string]int) error {
	switch {
	case len(lineOf) == study.MaxRevisions:
		return fmt.Errorf("there are more values than the limit of %d", study.MaxRevisions)
	case lineOf[value] > 0:
		return fmt.Errorf("the value %q is on line %d too, so its place in the order is unclear", value, lineOf[value])
	case strings.HasSuffix(value, ","):
		return errors.New("the line ends in a comma, as a row of a table does; give only the value")
	}
	return plans.CheckValue(value)
}
