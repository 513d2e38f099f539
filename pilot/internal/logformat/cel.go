package logformat

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"

	"github.com/google/cel-go/common"
	"github.com/google/cel-go/common/ast"
	celoperators "github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/parser"

	"github.com/fairway-mesh/fairway/internal/brief"
)

// celFunctions are the calls that Envoy resolves in an access log, written as signatureOf does. It
// turns off comprehensions and conversion to string.
var celFunctions = []string{
	"size/1", ".size/0", ".contains/1", ".startsWith/1", ".endsWith/1", ".matches/1", "matches/2",
	"int/1", "uint/1", "double/1", "bytes/1", "duration/1", "timestamp/1", "type/1", "dyn/1",
	".getFullYear/0", ".getMonth/0", ".getDate/0", ".getDayOfMonth/0", ".getDayOfWeek/0", ".getDayOfYear/0",
	".getHours/0", ".getMinutes/0", ".getSeconds/0", ".getMilliseconds/0",
}

// Envoy's parser gives up a little deeper than this.
const maxCELDepth = 24

// CheckCEL returns the first fault of a CEL expression, or nil.
func CheckCEL(source string) (fault *Fault) {
	p, _ := parser.NewParser(parser.Macros(parser.HasMacro), parser.MaxRecursionDepth(maxCELDepth)) // only a bad option fails
	parsed, issues := p.Parse(common.NewTextSource(source))
	if all := issues.GetErrors(); len(all) > 0 {
		return &Fault{"not a CEL expression (" + brief.Text(all[0].Message, 2*shownBytes) + ")", "correct it"}
	}
	ast.PreOrderVisit(parsed.Expr(), ast.NewExprVisitor(func(e ast.Expr) {
		if e.Kind() == ast.CallKind {
			fault = cmp.Or(fault, checkCall(e.AsCall()))
		} else if e.Kind() == ast.StructKind {
			fault = cmp.Or(fault, &Fault{"builds a message, which Envoy cannot", "use a map"})
		}
	}))
	return fault
}

func checkCall(call ast.CallExpr) *Fault {
	name := call.FunctionName()
	if _, isOperator := celoperators.FindReverse(name); isOperator || name == celoperators.Conditional {
		return nil
	}
	if !slices.Contains(celFunctions, signatureOf(call)) {
		return &Fault{"Envoy has no CEL function " + brief.Text(name, shownBytes) + " with these arguments", "do without it"}
	}
	if name == "matches" {
		if pattern := call.Args()[len(call.Args())-1]; pattern.Kind() == ast.LiteralKind {
			if _, err := regexp.Compile(fmt.Sprint(pattern.AsLiteral().Value())); err != nil {
				return &Fault{"the argument of matches is not a regular expression", "write it in RE2's syntax"}
			}
		}
	}
	return nil
}

// signatureOf returns "name/arity", after a dot if the call has a receiver.
func signatureOf(call ast.CallExpr) string {
	signature := fmt.Sprintf("%s/%d", call.FunctionName(), len(call.Args()))
	if call.IsMemberFunction() {
		return "." + signature
	}
	return signature
}
