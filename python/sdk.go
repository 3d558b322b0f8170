// Package python holds the Python plugin SDK, so that an agent can give it to a plugin on a host where nobody has
// installed it.
package python

import "embed"

// SDK is a folder for Python's module path.
//
//go:embed orchestrator_workload/*.py
var SDK embed.FS
