package text

import (
	"strings"
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
)

func TestWordsAreCountedAsFieldsAre(t *testing.T) {
	for _, content := range []string{"", " ", "a", " a  bc\n\td\r\n", "é ü"} {
		Equal(t, content, Words(content), len(strings.Fields(content)))
	}
}
