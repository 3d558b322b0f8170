package engine

import (
	"context"
	"io"
	"net/http"
)

// maxPeekBytes is the most that is read of a page while requests are being timed.
const maxPeekBytes = 16 << 20

// Peek gets a page beside the load. Unlike Get, its failure is nobody's fault, it spares the server compressing the
// page, and it leaves no connection to hold one of some servers' few threads.
func (s *Server) Peek(ctx context.Context, address string) ([]byte, error) {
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
