package remote

import (
	"context"
	"errors"
	"fmt"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/test/bufconn"

	. "github.com/orchestrator/orchestrator/internal/testkit"
	"github.com/orchestrator/orchestrator/plugins"
)

type casesFunc = func(context.Context, struct{}, *plugins.Draw) error

// serve returns the far end of a plugin that may stay silent for a minute.
func serve(t *testing.T, cases casesFunc) plugins.Workload {
	listener := bufconn.Listen(1 << 20)
	server := grpc.NewServer()
	plugins.Register(server, plugins.Definition[struct{}]{Cases: cases}.Workload())
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	dial := func(ctx context.Context, _ string) (net.Conn, error) { return listener.DialContext(ctx) }
	conn, err := grpc.NewClient("passthrough:///plugin",
		grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithContextDialer(dial))
	Must(t, err)
	t.Cleanup(func() { conn.Close() })
	return New(conn, time.Minute)
}

// slowTokenizer takes an hour to say that there is none.
type slowTokenizer struct{ plugins.Tokenizer }

func (slowTokenizer) Tokenize(context.Context, string) ([]int32, error) {
	time.Sleep(time.Hour)
	return nil, plugins.ErrNoTokenizer
}

func TestOnlyThePluginsOwnSilenceEndsADraw(t *testing.T) {
	for want, cases := range map[string]casesFunc{
		"Cases: no answer for 1m0s": func(ctx context.Context, _ struct{}, _ *plugins.Draw) error {
			<-ctx.Done()
			return nil
		},
		"Cases: out of ideas": func(context.Context, struct{}, *plugins.Draw) error {
			return errors.New("out of ideas")
		},
		"Cases: the server offers no tokenizer": func(ctx context.Context, _ struct{}, draw *plugins.Draw) error {
			_, err := draw.Tokenizer.Tokenize(ctx, "a")
			return err
		},
		"<nil>": func(_ context.Context, _ struct{}, draw *plugins.Draw) error {
			for range 3 {
				time.Sleep(59 * time.Second)
				if err := draw.Emit(&plugins.Case{}); err != nil {
					return err
				}
			}
			return nil
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			draw := &plugins.Draw{Tokenizer: slowTokenizer{}, Emit: func(*plugins.Case) error { return nil }}
			Says(t, fmt.Sprint(serve(t, cases).Cases(t.Context(), "{}", draw)), want)
		})
	}
}
