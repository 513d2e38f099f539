package main

import (
	"os"
	"path/filepath"
	"testing"
)

func TestGeneratedCodeIsCurrent(t *testing.T) {
	files, err := generate(t.Context(), "..")
	if err != nil || len(files) == 0 {
		t.Fatalf("generated %d files: %v", len(files), err)
	}
	for _, file := range files {
		committed, err := os.ReadFile(filepath.Join("..", file.GetName()))
		if err != nil || string(committed) != file.GetContent() {
			t.Errorf("%s is stale (%v): run go generate ./internal/ambientapi", file.GetName(), err)
		}
	}
}
