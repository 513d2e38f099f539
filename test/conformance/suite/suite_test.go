// Package suite_test is the Gateway API's conformance suite. The package above runs it.
package suite_test

import (
	"testing"

	"sigs.k8s.io/gateway-api/conformance"
)

func TestConformance(t *testing.T) { conformance.RunConformance(t) }
