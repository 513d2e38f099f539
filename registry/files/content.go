package files

import (
	"github.com/fairway-mesh/fairway/internal/brief"
	"github.com/fairway-mesh/fairway/registry"
)

// How many problems of one file are listed. The rest are counted.
const (
	maxWarnings       = 20
	maxErrors         = brief.MaxProblems - maxWarnings // both go into the file's one record
	maxObjectProblems = 10_000                          // over all its objects; later ones keep their gravest
)

// content is what the bytes of one file say.
type content struct {
	objects  []object
	errors   []registry.Problem // with any, the file does not parse
	warnings []registry.Problem
}

// An object is one definition in a file.
type object struct {
	registry.Record
	position string
	policy   bool // a security policy
}

// A contentBuilder collects a file's content within the limits on problems.
type contentBuilder struct {
	objects          []object
	objectProblems   int
	errors, warnings brief.List
}

func newContentBuilder() *contentBuilder {
	return &contentBuilder{errors: brief.List{Limit: maxErrors}, warnings: brief.List{Limit: maxWarnings}}
}

func (c *contentBuilder) addObject(o object) {
	const gravestAndCount = 2
	o.Problems = brief.Problems(o.Problems, max(gravestAndCount, maxObjectProblems-c.objectProblems))
	c.objectProblems += len(o.Problems)
	c.objects = append(c.objects, o)
}

func (c *contentBuilder) content() content {
	return content{objects: c.objects, errors: c.errors.Problems(), warnings: c.warnings.Problems()}
}
