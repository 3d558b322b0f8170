// Command actor plays the outside programs of the end-to-end tests: nvidia-smi, amd-smi, plugins that misbehave, and
// the parts of a deployment.
package main

import (
	"log"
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
		if play, isPart := parts[os.Args[1]]; isPart {
			log.Fatal(play(os.Args[2:]))
		}
		habit(os.Args[1]).serve()
	}
}
