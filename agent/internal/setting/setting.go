// Package setting records what a server really ran with, in a form that is equal for equal launches and safe to store.
// It runs nothing, and changes nothing of the server.
//
// tree.go reads the processes, arguments.go their command lines, python.go their packages and library.go their
// libraries; startup.go catches what a process title will overwrite. Every value passes through List, which hides
// what may be a credential.
package setting

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/orchestrator/orchestrator/internal/experiment/vars"
	"github.com/orchestrator/orchestrator/internal/results/document"
	"github.com/orchestrator/orchestrator/internal/security/credential"
	"github.com/orchestrator/orchestrator/internal/serving/dialect"
	"github.com/orchestrator/orchestrator/internal/text"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const (
	maxOfKind     = 2000
	maxNameBytes  = 120
	maxValueBytes = 300
	// maxScannedBytes bounds the search for credentials. A longer value is hidden.
	maxScannedBytes = 16 << 10
)

const (
	argumentKind = pb.SettingKind_SETTING_KIND_ARGUMENT
	envKind      = pb.SettingKind_SETTING_KIND_ENV
	packageKind  = pb.SettingKind_SETTING_KIND_PACKAGE
	configKind   = pb.SettingKind_SETTING_KIND_CONFIG
	libraryKind  = pb.SettingKind_SETTING_KIND_LIBRARY
)

// Own is what one launch was given and another would not be.
type Own struct {
	// Variables holds the launch's folders, ports and id, by the names that a plan has for them.
	Variables map[string]string
	// GPUs holds the ways to spell the list of its GPUs.
	GPUs     []string
	GPUCount int
	// Planned is the part of the environment that the launch's record shows already.
	Planned map[string]string
}

// List gathers the settings of one process of an arm.
type List struct {
	masker *credential.Masker
	own    Own
	// variables puts the names of own.Variables in place of their values, the longest first.
	variables []variable
	values    map[key][]value
	counts    map[pb.SettingKind]int
	unseen    pb.Unseen
}

type variable struct {
	pattern   *regexp.Regexp
	reference string
}

type key struct {
	kind pb.SettingKind
	name string
}

type value struct {
	text string
	// contents stands for the file that the text names, if it names one.
	contents string
}

// NewList returns an empty one.
func NewList(masker *credential.Masker, own Own) *List {
	l := &List{masker: masker, own: own, values: map[key][]value{}, counts: map[pb.SettingKind]int{}}
	longestFirst := func(a, b string) int {
		return cmp.Or(len(own.Variables[b])-len(own.Variables[a]), cmp.Compare(a, b))
	}
	for _, name := range slices.SortedFunc(maps.Keys(own.Variables), longestFirst) {
		if filled := own.Variables[name]; filled != "" {
			pattern := wholeWord(filled)
			l.variables = append(l.variables, variable{pattern, vars.Reference(name)})
		}
	}
	return l
}

// wholeWord matches a port, but not the same digits in a longer number.
func wholeWord(word string) *regexp.Regexp {
	start := `\b`
	if strings.HasPrefix(word, "/") {
		start = ""
	}
	return regexp.MustCompile(start + regexp.QuoteMeta(strings.ToValidUTF8(word, "?")) + `\b`)
}

// add keeps each distinct value of a setting, as a repeated flag or the processes of a tree give several. A flag's last
// value is most often the one that holds, so it stands last.
func (l *List) add(kind pb.SettingKind, name string, v value) {
	k := key{kind, name}
	known := l.values[k]
	switch at := slices.Index(known, v); {
	case at >= 0 && strings.HasPrefix(name, "-"):
		l.values[k] = append(slices.Delete(known, at, at+1), v)
	case at < 0 && l.counts[kind] < maxOfKind:
		l.counts[kind]++
		l.values[k] = append(known, v)
	}
}

// AddConfig adds what an engine says that it resolved.
func (l *List) AddConfig(entries []dialect.Entry) {
	for _, entry := range entries {
		l.add(configKind, entry.Name, value{text: entry.Value})
	}
}

// AddLog adds what an engine states in its start-up log.
func (l *List) AddLog(log string) { l.AddConfig(dialect.LoggedConfig(log)) }

// Record returns the settings as they may be stored.
func (l *List) Record(process string) *pb.Settings {
	record := &pb.Settings{Process: process, SealKey: credential.SealKey(), Unseen: l.unseen}
	found := l.credentials()
	byKindAndName := func(a, b key) int { return cmp.Or(cmp.Compare(a.kind, b.kind), cmp.Compare(a.name, b.name)) }
	for _, k := range slices.SortedFunc(maps.Keys(l.values), byKindAndName) {
		record.Settings = append(record.Settings, l.stored(k, found))
	}
	return record
}

// credentials masks those that a wrapper brought in, since one may stand again under an innocent name.
func (l *List) credentials() *credential.Masker {
	found := credential.Set{}
	for k, values := range l.values {
		for _, v := range values {
			if k.kind != libraryKind && k.kind != packageKind && len(v.text) <= maxScannedBytes {
				found.Add(credential.InSetting(k.name, v.text)...)
			}
		}
	}
	return credential.NewMasker(found)
}

func (l *List) stored(k key, found *credential.Masker) *pb.Setting {
	setting := &pb.Setting{Kind: k.kind, Name: text.Clip(found.Mask(l.masker.Mask(k.name)), maxNameBytes)}
	var texts, identities []string
	var hidden, namesFile bool
	for _, v := range l.values[k] {
		general := l.generalize(k.name, v.text)
		hidden = hidden || l.mustHide(k, v.text, general) || found.Mask(v.text) != v.text
		namesFile = namesFile || v.contents != ""
		texts = append(texts, general)
		identities = append(identities, cmp.Or(v.contents, general))
	}
	whole, identity := strings.Join(texts, document.ValueSeparator), strings.Join(identities, ", ")
	setting.Value = text.Clip(whole, maxValueBytes)
	if hidden {
		setting.Value = document.Hidden
	}
	if k.kind == libraryKind {
		setting.Checksum = checksumOf([]byte(identity))
	} else if namesFile || setting.Value != whole {
		setting.Seal = credential.Seal(k.name, identity)
	}
	return setting
}

var deviceName = regexp.MustCompile(`(?i)(gpu|device)s?$`)

// generalize takes out of a value what is the launch's own.
func (l *List) generalize(name, filled string) string {
	if l.own.GPUCount > 0 && deviceName.MatchString(name) &&
		slices.Contains(l.own.GPUs, strings.TrimPrefix(strings.Trim(filled, `"`), "device=")) {
		return fmt.Sprintf("(%s)", text.Count(l.own.GPUCount, "GPU"))
	}
	for _, v := range l.variables {
		filled = v.pattern.ReplaceAllLiteralString(filled, v.reference)
	}
	return filled
}

// tuningVariable matches the variables of engines, of their runtimes and of the loader.
var tuningVariable = regexp.MustCompile(`^(VLLM|SGL|SGLANG|LLAMA|GGML|OLLAMA|TRTLLM|TLLM|DYN|LMCACHE|NIXL|UCX|NCCL|` +
	`RCCL|GLOO|CUDA|CUBLAS|CUDNN|NVIDIA|HIP|HSA|ROCM|ROCR|TORCH\w*|PYTORCH|TRITON|FLASHINFER|XLA|TOKENIZERS|OMP|GOMP|` +
	`KMP|MKL|OPENBLAS|DNNL|ONEDNN|ATEN|MALLOC|GLIBC|LD)_|^(PYTHON\w+|PATH|VIRTUAL_ENV|CONDA_PREFIX)$`)

// mustHide shows a variable only where there is reason to think it harmless. A server inherits the whole environment
// of its agent, and a password there may have any name and any form.
func (l *List) mustHide(k key, raw, general string) bool {
	if len(raw) > maxScannedBytes || l.masker.Mask(raw) != raw {
		return true
	}
	switch k.kind {
	case libraryKind, packageKind:
		return false
	case envKind:
		if planned, isPlanned := l.own.Planned[k.name]; isPlanned && planned == raw {
			return false
		}
		if !tuningVariable.MatchString(k.name) && !credential.IsSwitchOrNumber(raw) {
			return true
		}
	case argumentKind:
		if scriptFlag.MatchString(k.name) && strings.ContainsAny(raw, " \n(") {
			// The text of a program, as after python -c.
			return true
		}
	case configKind:
		if k.name == "version" {
			// It often holds a commit's hash.
			return false
		}
	}
	keys := strings.Split(k.name, ".")
	return slices.ContainsFunc(keys, credential.IsNamedAsOne) || credential.MayBeIn(keys[len(keys)-1], general)
}
