package main

import (
	"fmt"
	"slices"
	"strings"
)

func printHeader() {
	if *scale != 1 {
		fmt.Printf("The data is %g times the size that each case names.\n\n", *scale)
	}
	fmt.Println("| Case | Tool | Time | Times ctl's | Client p99 | Client max | Own CPU | Peak memory |")
	fmt.Println("|---|---|--:|--:|--:|--:|--:|--:|")
}

// printRows gives each column's own median. A ratio is taken within each round.
func printRows(name string, all []series) {
	for _, s := range all {
		if s.err != nil {
			fmt.Printf("| %s | %s | failed | | | | | |\n", name, s.tool)
		} else {
			fmt.Printf("| %s | %s | %s |\n", name, s.tool, strings.Join(cells(s, all[0]), " | "))
		}
		name = ""
	}
}

func cells(s, first series) []string {
	var took, ratios, p99, slowest, cpu []float64
	var peak int64
	for i, r := range s.results {
		took, cpu, peak = append(took, r.took.Seconds()), append(cpu, r.cost.cpu.Seconds()), max(peak, r.cost.peakMemory)
		p99, slowest = append(p99, r.p99.Seconds()*1000), append(slowest, r.slowest.Seconds()*1000)
		if first.tool == ownName && first.err == nil {
			ratios = append(ratios, float64(r.took)/float64(first.results[i].took))
		}
	}
	elapsed := cell("%.2f s", median(took))
	if len(took) > 1 {
		elapsed += fmt.Sprintf(" (%.2f-%.2f)", slices.Min(took), slices.Max(took))
	}
	return []string{
		elapsed, cell("%.2f", median(ratios)), cell("%.1f ms", median(p99)), cell("%.0f ms", median(slowest)),
		cell("%.2f s", median(cpu)), cell("%.0f MB", float64(peak)/1e6),
	}
}

// cell shows a dash for what was not measured.
func cell(format string, value float64) string {
	if value == 0 {
		return "-"
	}
	return fmt.Sprintf(format, value)
}

func median(values []float64) float64 {
	if len(values) == 0 {
		return 0
	}
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}
