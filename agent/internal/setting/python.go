package setting

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/orchestrator/orchestrator/internal/system/process"
	"github.com/orchestrator/orchestrator/internal/system/workdir"
)

var (
	pythonName = regexp.MustCompile(`^python(\d\.\d+t?)?[\d.]*$`)
	// As in flash_attn-2.8.3.dist-info, or in six-1.16.0-py3.12.egg-info.
	metadataName   = regexp.MustCompile(`^([^-]+)-([^-]+)(?:-.*)?\.(?:dist|egg)-info$`)
	nameSeparators = regexp.MustCompile(`[-_.]+`)
	systemPackages = regexp.MustCompile(`(?mi)^include-system-site-packages *= *true`)
)

// addPackages lists the distributions that each Python interpreter would find.
func (l *List) addPackages(images []process.Image) {
	var seen []string
	for _, image := range images {
		// A process with a title has lost the words that lead to its packages, and has those of its parent.
		if !pythonName.MatchString(program(image)) || isRetitled(image) && len(seen) > 0 {
			continue
		}
		folders := searchPath(image)
		if joined := strings.Join(folders, ":"); !slices.Contains(seen, joined) {
			seen = append(seen, joined)
			for name, version := range distributions(folders) {
				l.add(packageKind, name, value{text: version})
			}
		}
	}
}

// searchPath is the interpreter's sys.path, less the standard library and the script's own folder.
func searchPath(image process.Image) (folders []string) {
	env := environment(image)
	for _, folder := range filepath.SplitList(env["PYTHONPATH"]) {
		folders = append(folders, workdir.Resolve(image.Dir, folder))
	}
	version := cmp.Or(pythonName.FindStringSubmatch(program(image))[1], "3*")
	venv := prefixOf(invokedAs(image, env["PATH"]))
	config, err := os.ReadFile(filepath.Join(venv, "pyvenv.cfg"))
	if err == nil {
		folders = append(folders, siteFolders(venv, version)...)
		if !systemPackages.Match(config) {
			return folders
		}
	}
	if env["PYTHONNOUSERSITE"] == "" && env["HOME"] != "" {
		folders = append(folders, siteFolders(cmp.Or(env["PYTHONUSERBASE"], env["HOME"]+"/.local"), version)...)
	}
	return append(folders, siteFolders(prefixOf(image.Executable), version)...)
}

func prefixOf(interpreter string) string { return filepath.Dir(filepath.Dir(interpreter)) }

// invokedAs is the path that started the interpreter. In a virtual environment it is a link, and only its own place
// tells which environment that is.
func invokedAs(image process.Image, path string) string {
	if len(image.Arguments) == 0 {
		return image.Executable
	}
	word := image.Arguments[0]
	if strings.Contains(word, "/") {
		return workdir.Resolve(image.Dir, word)
	}
	for _, folder := range filepath.SplitList(path) {
		if found, err := exec.LookPath(filepath.Join(workdir.Resolve(image.Dir, folder), word)); err == nil {
			return found
		}
	}
	return image.Executable
}

// siteFolders has Debian's layout too.
func siteFolders(prefix, version string) (folders []string) {
	for _, pattern := range []string{
		"local/lib/python" + version + "/dist-packages", "lib/python3/dist-packages",
		"lib*/python" + version + "/site-packages",
	} {
		// The patterns are well formed, and a prefix that is not has no packages to find.
		found, _ := filepath.Glob(filepath.Join(prefix, pattern))
		folders = append(folders, found...)
	}
	return folders
}

// distributions gives the version of each by its normal name. The first folder that has one wins, and so does a bare
// source tree that stands before the installed one.
func distributions(folders []string) map[string]string {
	versions, sources := map[string]string{}, map[string]string{}
	for _, folder := range folders {
		entries, _ := os.ReadDir(folder)
		for _, entry := range entries {
			if groups := metadataName.FindStringSubmatch(entry.Name()); groups != nil {
				name := normalName(groups[1])
				versions[name] = cmp.Or(versions[name], shadowing(sources[name]), groups[2])
			}
		}
		for _, entry := range entries {
			name := normalName(strings.TrimSuffix(entry.Name(), ".py"))
			sources[name] = cmp.Or(sources[name], filepath.Join(folder, entry.Name()))
		}
	}
	return versions
}

// shadowing describes a module or a package that Python would import, and is empty for any other path.
func shadowing(path string) string {
	if path == "" {
		return ""
	}
	if _, err := os.Stat(filepath.Join(path, "__init__.py")); err != nil && !strings.HasSuffix(path, ".py") {
		return ""
	}
	return "source in " + filepath.Dir(path)
}

func normalName(name string) string {
	return strings.ToLower(nameSeparators.ReplaceAllString(name, "-"))
}
