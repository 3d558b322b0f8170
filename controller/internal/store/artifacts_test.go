package store

import (
	"archive/tar"
	"bytes"
	"fmt"
	"io"
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

func TestOnlyWholeArtifactsAreListedAndUnderSafeNames(t *testing.T) {
	s := &Store{dir: t.TempDir()}
	key := &pb.AttemptKey{Experiment: "e", Block: 1, Attempt: 1}
	var packed bytes.Buffer
	archive := tar.NewWriter(&packed)
	for _, name := range []string{"../up", "second"} {
		Must(t, archive.WriteHeader(&tar.Header{Name: name, Size: 4}))
		fmt.Fprint(archive, "data")
	}
	for _, c := range []struct {
		bytes int
		want  string
	}{{100, ""}, {packed.Len() - 1, "_/up=data "}, {packed.Len(), "_/up=data second=data "}} {
		Must(t, s.WriteArtifacts(key, "1-a", []*pb.Log{{Data: packed.Bytes()[:c.bytes]}}))
		listed := ""
		Must(t, s.VisitArtifacts(key, "1-a", func(a *pb.Artifact, content io.Reader) error {
			data, err := io.ReadAll(content)
			listed += fmt.Sprintf("%s=%s ", a.Name, data)
			return err
		}))
		Equal(t, fmt.Sprint("of ", c.bytes, " bytes"), listed, c.want)
	}
}

func TestALogThatIsSentAgainKeepsItsTimes(t *testing.T) {
	s := &Store{dir: t.TempDir()}
	key := &pb.AttemptKey{Experiment: "e", Block: 1, Attempt: 1}
	pieces := []*pb.Log{{Data: []byte("a"), UnixUs: 5}, {Offset: 1, Data: []byte("b"), UnixUs: 7}}
	Must(t, s.WriteLog(key, "1-a", pieces[:1]))
	Must(t, s.WriteLog(key, "1-a", pieces))
	times, err := s.LogTimes(key, "1-a")
	Must(t, err)
	Equal(t, "times", fmt.Sprint(times), "[{0 5} {1 7}]")
}
