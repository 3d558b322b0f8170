package compatibility

import (
	"os"
	"path/filepath"
	"testing"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/orchestrator/orchestrator/internal/system/version"
	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// Only the version keeps a release from being sent fields that it would ignore.
func TestAChangedProtocolHasAHigherVersion(t *testing.T) {
	forEachRelease(t, func(t *testing.T, of release) {
		image, err := os.ReadFile(filepath.Join(of.fixtures, "protocol.binpb"))
		Must(t, err)
		set := &descriptorpb.FileDescriptorSet{}
		Must(t, proto.Unmarshal(image, set))
		released, err := protodesc.NewFiles(set)
		Must(t, err)

		least := of.protocol
		api := pb.File_orchestrator_v1_agent_proto.Package()
		protoregistry.GlobalFiles.RangeFilesByPackage(api, func(now protoreflect.FileDescriptor) bool {
			then, err := released.FindFileByPath(now.Path())
			if err != nil || !proto.Equal(protodesc.ToFileDescriptorProto(then), protodesc.ToFileDescriptorProto(now)) {
				least = of.protocol + 1
			}
			return true
		})
		AtLeast(t, "version.Protocol", version.Protocol, least)
	})
}
