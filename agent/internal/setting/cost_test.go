package setting

import (
	"os"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/orchestrator/orchestrator/internal/system/process"
)

// BenchmarkRecord reads the test's own process, as an agent reads a server after its last phase.
func BenchmarkRecord(b *testing.B) {
	for b.Loop() {
		images, readable := process.Images([]int{os.Getpid()})
		list := NewList(nil, Own{})
		list.AddTree(Tree{Images: images, Readable: readable})
		b.ReportMetric(float64(proto.Size(list.Record(""))), "bytes")
	}
}
