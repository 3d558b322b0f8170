package engine

import (
	"context"
	"io"
	"net/http"
)

// maxPeekBytes is the most that is read of a page while requests are being timed.
const maxPeekBytes = 16 << 20

// Peeker returns a function that gets pages beside the load, one at a time. Once the server has said that it is asked
// too often, it is asked no more, since its limit may count the measured requests too.
func (s *Server) Peeker() func(ctx context.Context, address string) ([]byte, error) {
	var refusal error
	return func(ctx context.Context, address string) ([]byte, error) {
		if refusal != nil {
			return nil, refusal
		}
		page, err := s.peek(ctx, address)
		if statusOf(err) == http.StatusTooManyRequests {
			refusal = err
		}
		return page, err
	}
}

// peek differs from Get in that its failure is nobody's fault, it spares the server compressing the page, and it leaves
// no connection to hold one of some servers' few threads.
func (s *Server) peek(ctx context.Context, address string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, s.locate(address), nil)
	if err != nil {
		return nil, err
	}
	s.addHeaders(request)
	request.Header.Set("Accept-Encoding", "identity")
	request.Close = true
	response, err := s.http.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, &statusError{address: s.named(address), status: response.StatusCode}
	}
	return io.ReadAll(io.LimitReader(response.Body, maxPeekBytes))
}
