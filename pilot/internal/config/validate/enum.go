package validate

import (
	"slices"

	"github.com/fairway-mesh/fairway/internal/spelling"
)

// OneOf returns value, and reports it unless it is among the known ones.
func OneOf[T ~string](f Field, value T, known ...T) T {
	if !slices.Contains(known, value) {
		names := make([]string, len(known))
		for i, name := range known {
			names[i] = string(name)
		}
		f.Invalid(string(value), "not a value of this field", spelling.Remedy(string(value), names))
	}
	return value
}
