// Command actor plays the outside programs of the end-to-end tests: nvidia-smi, and plugins that misbehave.
package main

import (
	"os"
	"path/filepath"
)

func main() {
	if filepath.Base(os.Args[0]) == "nvidia-smi" {
		nvidiaSMI(os.Args[1:])
		return
	}
	habit(os.Args[1]).serve()
}
