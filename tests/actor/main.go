// Command actor plays the outside programs of the end-to-end tests: nvidia-smi, amd-smi, and plugins that misbehave.
package main

import (
	"os"
	"path/filepath"
)

func main() {
	switch filepath.Base(os.Args[0]) {
	case "nvidia-smi":
		nvidiaSMI(os.Args[1:])
	case "amd-smi":
		amdSMI(os.Args[1:])
	default:
		habit(os.Args[1]).serve()
	}
}
