package api

import (
	"context"

	"google.golang.org/protobuf/proto"

	"github.com/orchestrator/orchestrator/controller/internal/experiments"
	"github.com/orchestrator/orchestrator/internal/security/credential"
	"github.com/orchestrator/orchestrator/plans"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// A study makes its steps from its plan as that was submitted, so its credentials are masked here, on their way out.

// ShownSpec returns what a study was asked to do, with its credentials masked. It takes a whole id.
func (s Parts) ShownSpec(id string) (*pb.StudySpec, error) {
	spec, credentials, err := s.specWithCredentials(id)
	if err != nil {
		return nil, err
	}
	spec.Plan = plans.Masked(spec.Plan, credentials)
	spec.History = credential.NewMasker(credentials).MaskJSON(spec.History)
	return spec, nil
}

// ShownReport returns a study's document as JSON, with its credentials masked.
func (s Parts) ShownReport(ctx context.Context, id string) ([]byte, error) {
	found, err := s.Studies.Find(id)
	if err != nil {
		return nil, err
	}
	_, credentials, err := s.specWithCredentials(found.Id)
	if err != nil {
		return nil, err
	}
	document, err := s.Studies.Report(experiments.ForReader(ctx), found.Id)
	return credential.NewMasker(credentials).MaskJSON(document), err
}

func (s Parts) specWithCredentials(id string) (*pb.StudySpec, credential.Set, error) {
	spec, err := s.Studies.Spec(id)
	if err != nil {
		return nil, nil, err
	}
	return spec, plans.Credentials(spec.Plan), nil
}

func (s Parts) shownStatus(id string) (*pb.StudyStatus, error) {
	current, err := s.Studies.Status(id)
	if err != nil {
		return nil, err
	}
	current.Study = withoutPlans(current.Study)
	return current, nil
}

// withoutPlans leaves out the plans that a study's steps borrow their arms from.
func withoutPlans(study *pb.Study) *pb.Study {
	study = proto.CloneOf(study)
	for _, step := range study.GetSteps() {
		for _, choice := range step.Selection.GetArms() {
			choice.Plan = nil
		}
	}
	return study
}
