package controller

import "github.com/orchestrator/orchestrator/controller/internal/store"

// FilesDir is where a controller with this data folder keeps plans' files, each under its SHA-256.
func FilesDir(dataDir string) string { return string(store.FilesIn(dataDir)) }
