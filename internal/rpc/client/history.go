package client

import (
	"context"
	"encoding/json"
	"fmt"
	"io"

	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/system/blob"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// History returns the experiments of one name over time, with their changes.
func (c *Client) History(ctx context.Context, query *pb.HistoryRequest) (d *document.Study, err error) {
	var source []byte
	err = c.Retry(ctx, func() error {
		stream, err := c.Studies.History(ctx, query)
		if err != nil {
			return err
		}
		source, err = io.ReadAll(blob.Receive(stream.Recv))
		return err
	})
	if err != nil {
		return nil, err
	}
	if err := json.Unmarshal(source, &d); err != nil {
		return nil, fmt.Errorf("the controller's history cannot be read: %w", err)
	}
	return d, nil
}
