package ui

import (
	"fmt"
	"slices"
	"strings"

	"github.com/olekukonko/tablewriter"
	"github.com/olekukonko/tablewriter/renderer"
	"github.com/olekukonko/tablewriter/tw"

	"github.com/ctl/ctl/internal/model/plan"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/text"
)

// table has a header in its first row. A header that starts with ">" marks a column of numbers.
type table [][]string

func (t *table) add(cells ...string) { *t = append(*t, cells) }

// drop removes a column that has nothing to say.
func (t table) drop(header string) {
	if column := slices.IndexFunc(t[0], func(h string) bool { return strings.TrimPrefix(h, ">") == header }); column >= 0 {
		for i := range t {
			t[i] = slices.Delete(t[i], column, column+1)
		}
	}
}

func (t table) render() string { return t.renderWith("  ") }

func (t table) renderWith(gap string) string {
	var rendered strings.Builder
	alignment := make([]tw.Align, len(t[0]))
	for i, header := range t[0] {
		if alignment[i] = tw.AlignLeft; strings.HasPrefix(header, ">") {
			alignment[i] = tw.AlignRight
		}
	}
	writer := tablewriter.NewTable(&rendered,
		tablewriter.WithRenderer(renderer.NewBlueprint(tw.Rendition{
			Borders: tw.BorderNone, Symbols: tw.NewSymbols(tw.StyleNone),
			Settings: tw.Settings{Lines: tw.LinesNone, Separators: tw.SeparatorsNone},
		})),
		tablewriter.WithRowAutoWrap(tw.WrapNone),
		tablewriter.WithRowAlignmentConfig(tw.CellAlignment{PerColumn: alignment}),
		tablewriter.WithPadding(tw.Padding{Right: gap, Overwrite: true}),
	)
	for i, row := range t {
		cells := make([]string, len(row))
		for j, cell := range row {
			if cells[j] = text.Escape(cell); i == 0 {
				cells[j] = strings.TrimPrefix(cell, ">")
			}
		}
		_ = writer.Append(cells) // strings into memory cannot fail
	}
	_ = writer.Render()
	var trimmed strings.Builder
	for line := range strings.Lines(rendered.String()) {
		trimmed.WriteString(strings.TrimRight(line, " \n") + "\n")
	}
	return trimmed.String()
}

// dropToFit removes the spare columns, in order, for as long as t is wider than a terminal.
func (t table) dropToFit(width int, spare ...string) {
	for _, header := range spare {
		if width > 0 && widthOf(t.render()) > width {
			t.drop(header)
		}
	}
}

// shortenToFit cuts the middle out of a column's longest cells, since names tend to differ at their ends.
func (t table) shortenToFit(width int, gap, header string, least int) {
	column, longest := slices.Index(t[0], header), 0
	excess := widthOf(t.renderWith(gap)) - width
	if column < 0 || width == 0 || excess <= 0 {
		return
	}
	for _, row := range t {
		row[column] = text.Escape(row[column])
		longest = max(longest, widthOf(row[column]))
	}
	for _, row := range t {
		row[column] = clipMiddle(row[column], max(longest-excess, least))
	}
}

// table prints t. On a terminal too narrow for it, the spare columns go, in order.
func (u *UI) table(t table, spare ...string) {
	t.dropToFit(u.out.width, spare...)
	u.write(&u.out, t.render()+"\n")
}

// ranges is short enough for a cell.
func ranges(s slot.Set) string {
	switch all := s.Ranges(); {
	case len(all) == 0:
		return "-"
	case len(all) <= 2:
		return s.String()
	default:
		return fmt.Sprintf("%s +%d more", all[0], len(all)-1)
	}
}

func amount(metric plan.Metric, value float64) string {
	switch metric {
	case plan.ByMemory:
		return text.Bytes(int64(value))
	case plan.ByNetwork:
		return text.Bytes(int64(value)) + "/s"
	case plan.ByCPU:
		const microsecondsPerPercent = 1e4
		return fmt.Sprintf("%.2f%%", value/microsecondsPerPercent)
	}
	return text.Number(int64(value))
}
