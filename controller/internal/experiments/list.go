package experiments

import (
	"bytes"
	"encoding/hex"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/orchestrator/orchestrator/controller/internal/store"
	"github.com/orchestrator/orchestrator/internal/experiment"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// Page is a stretch of the experiments that meet some filters, newest first.
type Page struct {
	Experiments []*pb.Experiment
	// NextToken is empty on the last page. It stays good whatever is submitted or deleted meanwhile.
	NextToken string
	// Matching counts those on all pages, and Newer those on the pages before this one.
	Matching, Newer int
}

// List returns all the experiments, without their earlier runs.
func (s *Service) List() ([]*pb.Experiment, error) {
	page, err := s.Page(&pb.ListRequest{Brief: true})
	return page.Experiments, err
}

// Page answers a request for a list. Of a damaged store it returns what is whole, and the damage.
func (s *Service) Page(request *pb.ListRequest) (page Page, err error) {
	if err := experiment.CheckFilters(request); err != nil {
		return page, status.Error(codes.InvalidArgument, err.Error())
	}
	lastSent, err := hex.DecodeString(request.PageToken)
	if err != nil {
		return page, status.Error(codes.InvalidArgument, "the page token is not one that a list gave")
	}
	err = s.store.View(func(tx *store.Tx) error {
		for e := range tx.Listed() {
			if experiment.Matches(s.Shown(e), request) {
				page.offer(e, lastSent, int(request.PageSize))
			}
		}
		if !request.Brief {
			for _, e := range page.Experiments {
				e.EarlierRuns = tx.Experiment(e.Id).GetEarlierRuns()
			}
		}
		return tx.MayHaveLost("", true)
	})
	return page, err
}

func (p *Page) offer(e *pb.Experiment, lastSent []byte, size int) {
	p.Matching++
	switch {
	case len(lastSent) > 0 && bytes.Compare(store.ListingKey(e), lastSent) >= 0:
		p.Newer++
	case size == 0 || len(p.Experiments) < size:
		p.Experiments = append(p.Experiments, e)
	case p.NextToken == "":
		p.NextToken = hex.EncodeToString(store.ListingKey(p.Experiments[size-1]))
	}
}
