package setting

import (
	"cmp"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/orchestrator/orchestrator/internal/system/process"
)

var (
	// As in libgomp-a34b3233.so.1.0.0, where a wheel's build has added the hash, or in libc-2.31.so.
	libraryName = regexp.MustCompile(`^(.+?)(?:-[0-9a-f]{8})*(?:-(\d+\.[\d.]*))?\.so(?:\.(.+))?$`)
	// The group is the folder of the Python package, or that of the interpreter's own modules.
	pythonFolder    = regexp.MustCompile(`/(?:(?:site|dist)-packages/([^/]+)|(lib-dynload))/`)
	extensionModule = regexp.MustCompile(`\.(cpython-[\w-]+|abi3)\.so$`)
	// Kernels that are compiled while a server runs have names of their own in each cache.
	compiledKernel = regexp.MustCompile(`torchinductor|/\.triton/|/triton_cache/|/torch_compile_cache/|/memfd:`)
)

// addLibraries takes the executables too. A package's extension modules, which are hundreds, make one setting.
func (l *List) addLibraries(images []process.Image) {
	var paths []string
	for _, image := range images {
		paths = append(paths, image.Libraries...)
	}
	slices.SortFunc(paths, func(a, b string) int {
		return cmp.Or(cmp.Compare(filepath.Base(a), filepath.Base(b)), cmp.Compare(a, b))
	})
	modules := map[string]string{}
	for _, path := range slices.Compact(paths) {
		if compiledKernel.MatchString(path) {
			continue
		}
		contents := contentsOf(path)
		name, version := nameAndVersion(path)
		folder := pythonFolder.FindStringSubmatch(path)
		switch {
		case contents == "":
		case folder == nil:
			l.add(libraryKind, name, value{text: version, contents: contents})
		case extensionModule.MatchString(path):
			modules[folder[1]+folder[2]+"/*.so"] += contents
		default:
			l.add(libraryKind, folder[1]+folder[2]+"/"+name, value{text: version, contents: contents})
		}
	}
	for name, contents := range modules {
		l.add(libraryKind, name, value{contents: contents})
	}
}

// nameAndVersion reads the real name of a library, which is what the kernel lists.
func nameAndVersion(path string) (name, version string) {
	groups := libraryName.FindStringSubmatch(filepath.Base(path))
	if groups == nil {
		return filepath.Base(path), ""
	}
	return groups[1] + ".so", cmp.Or(groups[2], groups[3])
}
