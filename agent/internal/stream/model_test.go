package stream

import (
	"io"
	"net/http"
	"strings"
	"testing"

	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"

	. "github.com/orchestrator/orchestrator/internal/testkit"
)

func TestTheFirstModelThatAStreamNamesIsKeptIfItIsAnother(t *testing.T) {
	for names, want := range map[string]string{"big,big": "", "small,big": "small", ",small": "small", ",": ""} {
		var body strings.Builder
		for name := range strings.SplitSeq(names, ",") {
			body.WriteString(`data: {"model": "` + name + `", "choices": [{"text": "a", "finish_reason": "stop"}]}`)
			body.WriteString("\n\n")
		}
		row := &pb.Row{}
		response := &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(body.String()))}
		Read(response, row, Options{Clock: func() int64 { return 0 }, Model: "big"})
		Equal(t, names, row.OtherModel.GetAnswered(), want)
	}
}
