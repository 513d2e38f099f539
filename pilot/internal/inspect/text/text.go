// Package text prints an inspector's answers for people.
package text

import (
	"bytes"
	"fmt"
	"strings"
	"text/tabwriter"
	"unicode"
)

// A page is lines of text, with columns that line up within each run of rows.
type page struct {
	buffer bytes.Buffer
	table  *tabwriter.Writer
}

func newPage() *page {
	p := new(page)
	p.table = tabwriter.NewWriter(&p.buffer, 0, 0, 2, ' ', 0)
	return p
}

// row writes one line. Its cells may come from objects and clients, who must not get to steer a terminal.
func (p *page) row(cells ...string) {
	for i, cell := range cells {
		cells[i] = strings.Map(func(r rune) rune {
			if !unicode.IsPrint(r) {
				return ' '
			}
			return r
		}, cell)
	}
	fmt.Fprintln(p.table, strings.TrimRight(strings.Join(cells, "\t"), "\t "))
}

func (p *page) section(title string) {
	if p.table.Flush(); p.buffer.Len() > 0 {
		p.row()
	}
	p.row(title)
}

// item writes a line of a section, and its details below it.
func (p *page) item(head string, details ...string) {
	p.row("  " + head)
	for _, detail := range details {
		if detail != "" {
			p.row("    " + detail)
		}
	}
}

func (p *page) String() string {
	p.table.Flush()
	return p.buffer.String()
}

func remedy(text string) string {
	if text == "" {
		return ""
	}
	return "Remedy: " + text
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
