package casefile

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	. "github.com/orchestrator/orchestrator/internal/testkit"
	"github.com/orchestrator/orchestrator/plugins"
)

func large(i int) *plugins.Case {
	prompt := strings.Repeat(strconv.Itoa(i), heldBytes/3)
	return &plugins.Case{Id: strconv.Itoa(i), ArrivalUs: int64(i), Request: &plugins.Request{Prompt: prompt}}
}

func TestCasesComeBackInAnyOrderAndLeaveNoFile(t *testing.T) {
	file := &File{Dir: filepath.Join(t.TempDir(), "new")}
	defer file.Close()
	var kept []Case
	for i := range 5 {
		c, err := file.Add(large(i))
		Must(t, err)
		kept = append(kept, c)
	}
	for _, i := range []int{4, 0, 2, 3, 1, 4} {
		c, err := kept[i].Load()
		Must(t, err)
		Equal(t, "the prompt is whole", c.Request.Prompt == large(i).Request.Prompt, true)
		Equal(t, "arrival", kept[i].ArrivalUs, int64(i))
		Equal(t, "on disk", kept[i].disk != nil, i >= 2)
	}
	names, err := os.ReadDir(file.Dir)
	Must(t, err)
	Equal(t, "files with a name", len(names), 0)
}

func TestOnlyLargeWorkloadsNeedTheDisk(t *testing.T) {
	file := &File{Dir: "/dev/null/cases"}
	defer file.Close()
	var errs []error
	for i := range 3 {
		_, err := file.Add(large(i))
		errs = append(errs, err)
	}
	Says(t, fmt.Sprint(errs), "[<nil> <nil> cannot keep the cases on disk")
}

func TestAnOutlineCutsOnlyLongPrompts(t *testing.T) {
	var file File
	defer file.Close()
	long := strings.Repeat("é", longCaseBytes)
	for _, c := range []struct{ content, body, want string }{
		{"short, and longer than an outline's", "{}", "short, and longer than an outline's"},
		{long, "{}", "éééééééé…"},
		{"long in other ways than its prompt", long, "long in other ways than its prompt"},
	} {
		request := &plugins.Request{Messages: []*plugins.Message{plugins.User(c.content)}, BodyJson: c.body}
		kept, err := file.Add(&plugins.Case{Request: request})
		Must(t, err)
		Equal(t, "the case is unchanged", request.Messages[0].Content == c.content, true)
		Must(t, EachOutline([]Case{kept}, func(outline *plugins.Request) error {
			Equal(t, "content", outline.Messages[0].Content, c.want)
			Equal(t, "the body is whole", outline.BodyJson == c.body, true)
			return nil
		}))
	}
}
