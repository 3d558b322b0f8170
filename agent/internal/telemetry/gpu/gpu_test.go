package gpu

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"
	"syscall"
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// inherit leaves set only the lists of visible devices that are given, as in "CUDA=0 ROCR=1".
func inherit(t *testing.T, lists string) {
	t.Helper()
	for _, name := range []string{cudaVisible, rocrVisible, hipVisible, "GPU_DEVICE_ORDINAL"} {
		t.Setenv(name, "")
		Must(t, os.Unsetenv(name))
	}
	for list := range strings.FieldsSeq(lists) {
		prefix, value, _ := strings.Cut(list, "=")
		t.Setenv(prefix+"_VISIBLE_DEVICES", value)
	}
}

func TestAGPUHasOneOwner(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux has abstract sockets")
	}
	gpus := []*pb.Gpu{{Uuid: fmt.Sprint("GPU-test-", os.Getpid())}}
	for range 2 {
		release, err := Claim(gpus)
		Must(t, err)
		_, err = Claim(gpus)
		Equal(t, "a second claim is refused", errors.Is(err, ErrOwned), true)
		release()
	}
	_, err := Claim([]*pb.Gpu{{Uuid: strings.Repeat("too long for an address ", 9)}})
	Equal(t, "another failure is taken for an owner", errors.Is(err, ErrOwned), false)
	Equal(t, "it is given", errors.Is(err, syscall.EINVAL), true)
}
