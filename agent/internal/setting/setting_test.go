package setting

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/security/credential"
	"github.com/orchestrator/orchestrator/internal/serving/dialect"
	"github.com/orchestrator/orchestrator/internal/system/process"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"

	. "github.com/orchestrator/orchestrator/internal/testkit"
)

func imageOf(command string, env ...string) process.Image {
	words := strings.Fields(command)
	return process.Image{Executable: words[0], Dir: "/nowhere", Arguments: words, Environment: env}
}

func recordOf(own Own, images ...process.Image) *pb.Settings {
	list := NewList(credential.NewMasker(credential.Set{"LISTED": "open-sesame"}), own)
	list.AddTree(Tree{Images: images, Readable: true})
	return list.Record("")
}

func find(record *pb.Settings, name string) *pb.Setting {
	for _, setting := range record.Settings {
		if setting.Name == name {
			return setting
		}
	}
	return nil
}

func write(t *testing.T, content string, path ...string) string {
	t.Helper()
	joined := filepath.Join(path...)
	Must(t, os.MkdirAll(filepath.Dir(joined), 0o700))
	Must(t, os.WriteFile(joined, []byte(content), 0o700))
	return joined
}

func TestACommandLineIsReadAsFlagsAndValues(t *testing.T) {
	for line, want := range map[string]string{
		"--a=b --c d":                "[{--a b} {--c d}]",
		"--max_num_seqs 2":           "[{--max-num-seqs 2}]",
		"--eager -np 4 -n -1":        "[{--eager (set)} {-np 4} {-n -1}]",
		"serve --port 1 org/model":   "[{argument 1 serve} {--port 1} {argument 2 org/model}]",
		"--sizes 1 2 4 --x=":         "[{--sizes 1 2 4} {--x }]",
		"--api-key -one two --next":  "[{--api-key -one two} {--next (set)}]",
		"-cc.mode=3 -config-file a":  "[{-cc.mode 3} {-config-file a}]",
		"-pS3cr3tPassw0rdOfMine --v": "[{argument 1 -pS3cr3tPassw0rdOfMine} {--v (set)}]",
	} {
		Equal(t, line, fmt.Sprint(parseArguments(strings.Fields(line))), want)
	}
}

func TestTheServersSettingsCountAndNotItsWrappersOrHelpers(t *testing.T) {
	record := recordOf(Own{},
		imageOf("/bin/bash serve.sh --quiet", "OMP_NUM_THREADS=8", "NCCL_DEBUG=INFO"),
		imageOf("/opt/server --lora a --lora b -t 1 -t 8 -t 1",
			"OMP_NUM_THREADS=1", "SHLVL=2", process.MarkerPrefix+"X=1"),
		process.Image{Executable: "/opt/server", Arguments: []string{"VLLM::EngineCore"}},
		imageOf("/opt/server -c from multiprocessing.spawn --fork"))
	var all []string
	for _, setting := range record.Settings {
		all = append(all, setting.Name+"="+setting.Value)
	}
	Equal(t, "settings", strings.Join(all, "; "),
		"--lora=a, b; -t=8, 1; executable=server; CPUs allowed=0; OMP_NUM_THREADS=1; nice=0")
	Equal(t, "unseen", record.Unseen, pb.Unseen_UNSEEN_UNSPECIFIED)
}

func TestWhatIsALaunchsOwnGoesByItsName(t *testing.T) {
	own := Own{
		Variables: map[string]string{"port": "4100", "launch_id": "abc", "scratch": "/s/abc", "build": ""},
		GPUs:      []string{"2,3"}, GPUCount: 2,
	}
	record := recordOf(own, imageOf(
		"server --peer h:4100 --size 41000 --out /s/abc/x --gpus device=2,3 --split 2,3",
		"CUDA_VISIBLE_DEVICES=2,3"))
	for name, want := range map[string]string{
		"--peer": "h:${port}", "--size": "41000", "--out": "${scratch}/x", "--gpus": "(2 GPUs)", "--split": "2,3",
		"CUDA_VISIBLE_DEVICES": "(2 GPUs)",
	} {
		Equal(t, name, find(record, name).GetValue(), want)
	}
}

func TestWhatMayBeACredentialIsNeverStoredAndItsChangeShows(t *testing.T) {
	withConfig := func(name string) func(string) *pb.Settings {
		return func(secret string) *pb.Settings {
			list := NewList(nil, Own{})
			list.AddConfig([]dialect.Entry{{Name: name, Value: secret}})
			return list.Record("")
		}
	}
	with := func(words ...string) func(string) *pb.Settings {
		return func(secret string) *pb.Settings {
			filled := strings.Split(strings.ReplaceAll(strings.Join(words, "|"), "%", secret), "|")
			return recordOf(Own{}, process.Image{Executable: "/x", Arguments: filled[1:], Environment: filled[:1]})
		}
	}
	for name, c := range map[string]struct {
		record func(string) *pb.Settings
		secret string
	}{
		"a word under any name":     {with("WHATEVER=%", "x"), "swordfish"},
		"a short number":            {with("DB_PASSWORD=%", "x"), "9173"},
		"an engine's variable":      {with("VLLM_API_KEY=%", "x"), "swordfish"},
		"a login in a URL":          {with("LMCACHE_REMOTE_URL=redis://u:%@h", "x"), "swordfish"},
		"the second of two keys":    {with("", "x", "--api-key", "first", "%"), "swordfish"},
		"hex under any flag":        {with("", "x", "--upstream=%"), "9f86d081884c7d659a2f"},
		"a token again, unnamed":    {with("MY_TOKEN=%", "x", "-k", "%"), "swordfish"},
		"a listed secret":           {with("", "x", "--note", "%"), "open-sesame"},
		"in JSON":                   {with("", "x", "--kv", `{"password": "%"}`), "swordfish"},
		"in a Python dict":          {with("", "x", "--kv", `{'password': '%'}`), "swordfish"},
		"a token in a URL":          {with("DYN_NATS=nats://%@h:4222", "x"), "swordfish"},
		"a container's variable":    {with("", "docker", "run", "-e", "WHATEVER=%"), "swordfish"},
		"a container's script":      {with("", "docker", "run", "i", "sh", "-c", "export W=%; serve"), "swordfish"},
		"a program's text":          {with("", "python", "-c", `login("%")`), "swordfish"},
		"an engine's configuration": {withConfig("admin_api_key"), "swordfish"},
		"below a telling key":       {withConfig("storage.credentials.id"), "swordfish"},
	} {
		record := c.record(c.secret)
		stored, err := proto.Marshal(record)
		Must(t, err)
		Equal(t, name+" is stored", strings.Contains(string(stored), c.secret), false)
		Says(t, string(stored), document.Hidden)
		Equal(t, name+", again", proto.Equal(record, c.record(c.secret)), true)
		Equal(t, name+", changed", proto.Equal(record, c.record(c.secret+"1")), false)
	}
}

func TestHarmlessValuesAreShown(t *testing.T) {
	record := recordOf(Own{Planned: map[string]string{"MODE": "fast"}},
		imageOf("x --max-num-batched-tokens 8192 --tokenizer Qwen/Qwen3-0.6B --token-gap 2ms -ctk q8_0 -c 4096",
			"MODE=fast", "WORKERS=3", "VLLM_ATTENTION_BACKEND=FLASH_ATTN",
			"LD_PRELOAD=/lib/libtcmalloc.so.4", "BAD=\xff"))
	for _, setting := range record.Settings {
		Equal(t, setting.Name+" is hidden", setting.Value == document.Hidden, setting.Name == "BAD")
	}
}

func TestARecordIsBoundedAndValid(t *testing.T) {
	image := imageOf("x --long " + strings.Repeat("é", 5000) + " --bytes a\xffb --huge " + strings.Repeat("a-", 1<<20))
	for i := range 3 * maxOfKind {
		image.Environment = append(image.Environment, fmt.Sprintf("V%d=1", i))
	}
	stored, err := proto.Marshal(recordOf(Own{}, image))
	Must(t, err)
	AtMost(t, "bytes", len(stored), 40_000)
}

func TestWhatHidesAServerIsSaid(t *testing.T) {
	titled := process.Image{PID: 7, Executable: "/x", Arguments: []string{"sglang::router"}}
	earlier := map[int]process.Image{7: imageOf("/x --policy random")}
	for name, c := range map[string]struct {
		tree Tree
		want pb.Unseen
	}{
		"a client":    {Tree{Images: []process.Image{imageOf("/bin/podman run i")}}, pb.Unseen_UNSEEN_CONTAINER},
		"no listener": {Tree{Readable: true, ListensOutside: true}, pb.Unseen_UNSEEN_CONTAINER},
		"macOS":       {Tree{}, pb.Unseen_UNSEEN_UNREADABLE},
		"a title":     {Tree{Images: []process.Image{titled}, Readable: true}, pb.Unseen_UNSEEN_RETITLED},
		"seen before": {Tree{Images: []process.Image{titled}, Readable: true, Untitled: earlier}, 0},
	} {
		list := NewList(nil, Own{})
		list.AddTree(c.tree)
		record := list.Record("")
		Equal(t, name, record.Unseen, c.want)
		Equal(t, name+" has the flag", find(record, "--policy") != nil, c.tree.Untitled != nil)
	}
}

func TestPackagesAreThoseThatTheInterpreterWouldFind(t *testing.T) {
	root := t.TempDir()
	const site = "lib/python3.12/site-packages"
	for _, path := range []string{
		"base/" + site + "/numpy-1.0.dist-info/x", "base/" + site + "/torch-1.0.dist-info/x",
		"venv/" + site + "/torch-2.0.dist-info/x", "venv/" + site + "/Flash_Attn-2.8+cu12.dist-info/x",
		"venv/" + site + "/vllm-0.3.dist-info/x", "venv/" + site + "/vllm/__init__.py", "venv/bin/python",
		"first/torch-3.0.dist-info/x", "checkout/vllm/__init__.py",
	} {
		write(t, "", root, path)
	}
	packages := func(config, invoked string, env ...string) string {
		write(t, config, root, "venv/pyvenv.cfg")
		image := imageOf(invoked, env...)
		image.Executable = root + "/base/bin/python3.12"
		image.Dir = root
		return strings.ReplaceAll(fmt.Sprint(distributions(searchPath(image))), root, "")
	}
	const ofVenv = "map[flash-attn:2.8+cu12 torch:2.0 vllm:0.3]"
	Equal(t, "no environment", packages("", "base/bin/python"), "map[numpy:1.0 torch:1.0]")
	Equal(t, "an environment", packages("", "venv/bin/python"), ofVenv)
	Equal(t, "one that is activated", packages("", "python", "PATH=/nowhere:venv/bin"), ofVenv)
	Equal(t, "with the system's", packages("include-system-site-packages = true", "venv/bin/python"),
		"map[flash-attn:2.8+cu12 numpy:1.0 torch:2.0 vllm:0.3]")
	Equal(t, "PYTHONPATH first", packages("", "venv/bin/python", "PYTHONPATH=first:checkout"),
		"map[flash-attn:2.8+cu12 torch:3.0 vllm:source in /checkout]")
}

func TestALibraryIsKnownByItsNameAndContents(t *testing.T) {
	root := t.TempDir()
	library := func(name, content string, path ...string) *pb.Setting {
		image := imageOf("x")
		image.Libraries = []string{write(t, content, root, filepath.Join(path...))}
		return find(recordOf(Own{}, image), name)
	}
	first := library("libm.so", "code", "a/libm.so.6.1")
	Equal(t, "version", first.Value, "6.1")
	Equal(t, "a copy", library("libm.so", "code", "b/libm.so.6").Checksum, first.Checksum)
	Equal(t, "a rebuild", library("libm.so", "edoc", "c/libm.so.6.1").Checksum == first.Checksum, false)
	Equal(t, "of a wheel",
		library("torch/libgomp.so", "x", "site-packages/torch/libgomp-a34b3233.so.1").GetValue(), "1")
	Equal(t, "a module", library("scipy/*.so", "x", "site-packages/scipy/a/_b.cpython-312-x86_64.so") != nil, true)

	large := strings.Repeat("x", 2*pieces*pieceBytes)
	Equal(t, "a large file's end",
		contentsOf(write(t, large+"a", root, "1")) == contentsOf(write(t, large+"b", root, "2")), false)
}
