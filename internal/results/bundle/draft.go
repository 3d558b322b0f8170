package bundle

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"google.golang.org/protobuf/encoding/protodelim"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/orchestrator/orchestrator/internal/experiment"
	"github.com/orchestrator/orchestrator/plans"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// Draft is a bundle that is being put together in a temporary folder, which Close removes.
type Draft struct {
	Bundle
	dir string
}

// NewDraft starts a bundle.
func NewDraft(snapshot *pb.Snapshot) (*Draft, error) {
	dir, err := os.MkdirTemp("", "orchestrator-bundle-")
	if err != nil {
		return nil, err
	}
	d := &Draft{dir: dir}
	d.Snapshot = snapshot
	d.files = os.DirFS(dir)
	d.release = func() error { return os.RemoveAll(dir) }
	if err := d.addSnapshot(); err != nil {
		return nil, errors.Join(err, d.Close())
	}
	return d, nil
}

func (d *Draft) addSnapshot() error {
	rest := proto.CloneOf(d.Snapshot)
	rest.Schedule = nil
	rest.Plan.Text = nil
	err := errors.Join(
		d.add(formatFile, []byte(format+"\n")),
		d.add(planFile, plans.Standalone(d.Snapshot.Plan, d.Snapshot.Schedule.GetSeed())),
		d.addJSON(scheduleFile, d.Snapshot.Schedule),
		d.addJSON(experimentFile, rest),
	)
	for _, attempt := range d.Snapshot.Attempts {
		err = errors.Join(err, d.add(recordsFile(attempt.Key), nil))
	}
	return err
}

// AddRecords appends to an attempt's records.
func (d *Draft) AddRecords(batch *pb.RecordBatch) error {
	var encoded bytes.Buffer
	for _, record := range batch.Records {
		if _, err := protodelim.MarshalTo(&encoded, record); err != nil {
			return err
		}
	}
	return d.add(recordsFile(batch.Key), encoded.Bytes())
}

// AddLog appends to a log.
func (d *Draft) AddLog(piece *pb.LogsResponse) error {
	name := fmt.Sprintf("logs/%d-%d/%s.log", piece.Block, piece.Attempt, experiment.ArtifactName(piece.Incarnation))
	return d.add(name, piece.Data)
}

func (d *Draft) addJSON(name string, message proto.Message) error {
	encoded, err := protojson.MarshalOptions{Multiline: true, UseProtoNames: true}.Marshal(message)
	if err != nil {
		return err
	}
	return d.add(name, encoded)
}

func (d *Draft) add(name string, data []byte) error {
	path := filepath.Join(d.dir, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	return errors.Join(err, file.Close())
}
