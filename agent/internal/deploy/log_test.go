package deploy

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// logged writes the output in pieces, and joins the records that come of it.
func logged(t *testing.T, secrets map[string]string, output []byte, pieceSize int) string {
	var joined strings.Builder
	l := NewLog(NewSecrets(secrets), func(record *pb.Log) {
		Equal(t, "offset", record.Offset, int64(joined.Len()))
		joined.Write(record.Data)
	})
	for piece := range slices.Chunk(output, pieceSize) {
		_, err := l.Write(piece)
		Must(t, err)
	}
	l.Close()
	return joined.String()
}

func TestSecretsAreMaskedWhereverTheOutputIsCut(t *testing.T) {
	secrets := map[string]string{"A": `a "b"` + "\n", "SHORT": "xy", "LONG": "xyz", "EMPTY": ""}
	const output = `a "b", a+%22b%22, a \"b\", xyz, xy, a "`
	const want = `${secret:A}, ${secret:A}, ${secret:A}, ${secret:LONG}, ${secret:SHORT}, a "`
	for size := 1; size <= len(output); size++ {
		Equal(t, fmt.Sprint("in pieces of ", size), logged(t, secrets, []byte(output), size), want)
	}
}

func TestALongLogKeepsItsStartAndItsEnd(t *testing.T) {
	output := slices.Concat([]byte("first\n"), bytes.Repeat([]byte("a line\n"), 2<<20), []byte("last\n"))
	kept := logged(t, nil, output, 64<<10)
	Equal(t, "starts whole", strings.HasPrefix(kept, "first\n"), true)
	Equal(t, "ends whole", strings.HasSuffix(kept, "a line\nlast\n"), true)
	Equal(t, "says what it left out", strings.Contains(kept, "bytes left out"), true)
	Near(t, "bytes", float64(len(kept)), logStartBytes+logEndBytes, 200)
}
