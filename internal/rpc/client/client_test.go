package client

import (
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	. "github.com/orchestrator/orchestrator/internal/testkit"
)

func TestRetry(t *testing.T) {
	for name, c := range map[string]struct {
		failure   codes.Code
		lasts     time.Duration
		following bool
		ends      codes.Code
		breaks    int
	}{
		"a refusal":                {codes.NotFound, time.Second, true, codes.NotFound, 0},
		"a short outage":           {codes.Unavailable, patience, false, codes.OK, 0},
		"a long one":               {codes.Unavailable, 2 * patience, false, codes.Unavailable, 0},
		"a long one, when waiting": {codes.Unavailable, 10 * patience, true, codes.OK, 1},
	} {
		synctest.Test(t, func(t *testing.T) {
			client := &Client{}
			breaks := 0
			if c.following {
				client.OnBreak = func(error) { breaks++ }
			}
			began := time.Now()
			err := client.Retry(t.Context(), func() error {
				if time.Since(began) < c.lasts {
					return status.Error(c.failure, "failed")
				}
				return nil
			})
			Equal(t, name, status.Code(err), c.ends)
			Equal(t, name+": breaks", breaks, c.breaks)
		})
	}
}
