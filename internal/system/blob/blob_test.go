package blob

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

func TestAFileAppearsVerifiedOrNotAtAll(t *testing.T) {
	dir := Dir(t.TempDir())
	hash, _, err := Hash(strings.NewReader("content"))
	Must(t, err)
	Equal(t, "other content", dir.Put(hash, strings.NewReader("other")), ErrMismatch)
	Says(t, fmt.Sprint(dir.Put("name", strings.NewReader("content"))), "not a SHA-256")
	Must(t, dir.Put(hash, strings.NewReader("content")))
	entries, err := os.ReadDir(string(dir))
	Must(t, err)
	Equal(t, "the folder", fmt.Sprint(entries), "[- "+hash+"]")
}

func TestPiecesComeBackAsTheyWereSent(t *testing.T) {
	content := bytes.Repeat([]byte("0123456"), pieceSize/3)
	var sent []*pb.DownloadResponse
	_, err := Sender(func(piece []byte) error {
		sent = append(sent, &pb.DownloadResponse{Data: piece})
		return nil
	}).Write(content)
	Must(t, err)
	Equal(t, "pieces", len(sent), 3)
	received, err := io.ReadAll(Receive(func() (*pb.DownloadResponse, error) {
		if len(sent) == 0 {
			return nil, io.EOF
		}
		next := sent[0]
		sent = sent[1:]
		return next, nil
	}))
	Must(t, err)
	Equal(t, "the content is the same", bytes.Equal(received, content), true)
}
