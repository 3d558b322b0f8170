package block

import (
	"context"
	"fmt"
	"net"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/orchestrator/orchestrator/agent/internal/deploy"
	"github.com/orchestrator/orchestrator/agent/internal/engine"
	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// refusing gives the same error to both checks.
type refusing struct {
	deploy.Checks
	err error
}

func (r *refusing) CheckHealth(context.Context) error  { return r.err }
func (r *refusing) CheckServing(context.Context) error { return r.err }

func TestALastingRefusalIsRemarkedOn(t *testing.T) {
	status500 := fmt.Errorf("%w: HTTP 500", engine.ErrNotServing)
	for name, c := range map[string]struct {
		check   func(deploy.Checks, context.Context) error
		answer  func(second int) error
		seconds int
		want    string
	}{
		"for a moment": {deploy.Checks.CheckServing, func(int) error { return status500 }, 1, "[]"},
		"for a minute": {deploy.Checks.CheckServing, func(int) error { return status500 }, 60,
			"[[healthy, but it serves no request yet: HTTP 500]]"},
		"new each time": {deploy.Checks.CheckHealth, func(at int) error { return fmt.Errorf("%d", at) }, 15,
			"[[not healthy yet: 1] [not healthy yet: 11]]"},
		"not listening": {deploy.Checks.CheckHealth, func(int) error { return &net.OpError{} }, 60, "[]"},
	} {
		synctest.Test(t, func(t *testing.T) {
			var said []string
			server := &refusing{}
			checks := withRemarks(server, func(line string) { said = append(said, line) })
			for second := range c.seconds {
				server.err = c.answer(second)
				Equal(t, name+": the answer", c.check(checks, t.Context()), server.err)
				time.Sleep(time.Second)
			}
			Equal(t, name, fmt.Sprint(said), c.want)
		})
	}
}

func TestARemarkOverwritesNothingInTheLog(t *testing.T) {
	var stored strings.Builder
	log := remarkedLog{emit: func(piece *pb.Log) {
		Equal(t, "offset", piece.Offset, int64(stored.Len()))
		stored.Write(piece.Data)
	}}
	log.remark("[first]")
	log.pass(&pb.Log{Data: []byte("load")})
	log.remark("[second]")
	log.pass(&pb.Log{Offset: 4, Data: []byte("ing\n")})
	Equal(t, "log", stored.String(), "[first]\nload\n[second]\ning\n")
}
