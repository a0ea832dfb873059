package simreport

import (
	"bytes"
	"fmt"
	"html/template"
	"image/color"
	"maps"
	"math"
	"slices"
	"strings"

	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgsvg"
)

// The size of a chart, which the page scales.
const chartWidth, chartHeight = 320, 220

// A Kind says how a chart shows its points.
type Kind uint8

// The kinds.
const (
	// Lines joins the mean at each x, with a bar from the least to the most.
	Lines Kind = iota
	// Means joins the mean at each x, and shows no spread.
	Means
	// Density shades each small area by its points, and draws the line of best fit.
	Density
)

// A Chart is a labelled plot of some series of points.
type Chart struct {
	Title      string
	X, Y       string // what the axes measure, with units
	LogX, LogY bool
	Kind       Kind

	series []*series
}

type series struct {
	name   string
	xs, ys []float64
}

// Add adds a point to a series, which it begins if need be. Give one for each seed at
// an x to show their spread. A point that the axes cannot show is left out.
func (c *Chart) Add(name string, x, y float64) {
	if math.IsNaN(x+y) || math.IsInf(x+y, 0) || c.LogX && x <= 0 || c.LogY && y <= 0 {
		return
	}
	at := slices.IndexFunc(c.series, func(s *series) bool { return s.name == name })
	if at < 0 {
		at, c.series = len(c.series), append(c.series, &series{name: name})
	}
	s := c.series[at]
	s.xs, s.ys = append(s.xs, x), append(s.ys, y)
}

type figure struct {
	Title  string
	SVG    template.HTML
	Legend []style
}

// A style tells a series apart by both colour and shape.
type style struct {
	Name, Symbol string
	colour       color.NRGBA
	glyph        draw.GlyphDrawer
}

func (s style) Colour() string { return hex(s.colour) }

func hex(c color.NRGBA) string { return fmt.Sprintf("#%02x%02x%02x", c.R, c.G, c.B) }

// palette begins with Okabe and Ito's colours, which suit colour-blind readers.
var palette = [...]color.NRGBA{
	{0, 114, 178, 255}, {213, 94, 0, 255}, {0, 158, 115, 255}, {204, 121, 167, 255}, {230, 159, 0, 255},
	{86, 180, 233, 255}, {60, 60, 60, 255}, {117, 85, 190, 255}, {140, 86, 75, 255}, {150, 160, 30, 255}, {200, 30, 70, 255},
}

type styles map[string]style

// Floor names the series of a bound, which is drawn as a dashed line.
const Floor = "floor"

func (all styles) of(name string) style {
	if name == Floor {
		return style{name, "╌", color.NRGBA{A: 255}, draw.CrossGlyph{}}
	}
	if _, ok := all[name]; !ok {
		glyphs := [...]draw.GlyphDrawer{draw.CircleGlyph{}, draw.BoxGlyph{}, draw.PyramidGlyph{}, draw.RingGlyph{}, draw.SquareGlyph{}, draw.TriangleGlyph{}}
		i := len(all) % len(glyphs)
		all[name] = style{name, [...]string{"●", "■", "▲", "○", "□", "△"}[i], palette[len(all)%len(palette)], glyphs[i]}
	}
	return all[name]
}

// top returns the highest y of some charts.
func top(charts []*Chart) (y float64) {
	for _, c := range charts {
		for _, s := range c.series {
			if c.Kind == Means {
				_, _, _, most := plotter.XYRange(s.spread())
				y = max(y, most)
			} else {
				y = max(y, slices.Max(s.ys))
			}
		}
	}
	return y
}

// draw draws the chart, with a y axis that reaches at least so high.
func (c *Chart) draw(all styles, reach float64) (figure, error) {
	f := figure{Title: c.Title}
	if len(c.series) == 0 {
		return f, nil
	}
	p, grid := plot.New(), plotter.NewGrid()
	grid.Vertical.Color, grid.Horizontal.Color = nil, color.Gray{Y: 228}
	p.Add(grid)
	for _, s := range c.series {
		st, add := all.of(s.name), c.addLine
		if c.Kind == Density {
			add = addDensity
		}
		if err := add(p, s, st); err != nil {
			return f, err
		}
		if s.name != "" {
			f.Legend = append(f.Legend, st)
		}
	}
	if !c.LogY {
		p.Y.Min = min(p.Y.Min, 0)
	}
	p.Y.Max = max(p.Y.Max, reach)
	setAxis(&p.X, c.X, c.LogX)
	setAxis(&p.Y, c.Y, c.LogY)
	canvas := vgsvg.New(chartWidth, chartHeight)
	p.Draw(draw.Crop(draw.New(canvas), 0, -6, 3, -6))
	var svg bytes.Buffer
	if _, err := canvas.WriteTo(&svg); err != nil {
		return f, err
	}
	_, markup, _ := strings.Cut(svg.String(), "<svg")
	f.SVG = template.HTML("<svg" + markup) // the canvas escapes its text
	return f, nil
}

// A spread is the points of a line, and how far each one's values reach.
type spread struct {
	plotter.XYs
	plotter.YErrors
}

func (s *series) spread() (sp spread) {
	byX := map[float64][]float64{}
	for i, x := range s.xs {
		byX[x] = append(byX[x], s.ys[i])
	}
	for _, x := range slices.Sorted(maps.Keys(byX)) {
		ys := byX[x]
		mean := stat.Mean(ys, nil)
		sp.XYs = append(sp.XYs, plotter.XY{X: x, Y: mean})
		sp.YErrors = append(sp.YErrors, struct{ Low, High float64 }{mean - slices.Min(ys), slices.Max(ys) - mean})
	}
	return sp
}

// maxMarked is the most points of a line that are each marked.
const maxMarked = 24

func (c *Chart) addLine(p *plot.Plot, s *series, st style) error {
	sp := s.spread()
	line, points, err := plotter.NewLinePoints(sp.XYs)
	if err != nil {
		return err
	}
	line.Color, line.Width = st.colour, 1.2
	points.GlyphStyle = draw.GlyphStyle{Color: st.colour, Radius: 2.4, Shape: st.glyph}
	if s.name == Floor {
		line.Dashes, line.Width = []vg.Length{4, 3}, 0.8
	}
	if p.Add(line); len(sp.XYs) <= maxMarked {
		p.Add(points)
	}
	if c.Kind == Lines && len(s.xs) > len(sp.XYs) {
		bars, err := plotter.NewYErrorBars(sp)
		if err != nil {
			return err
		}
		bars.Color, bars.Width, bars.CapWidth = st.colour, 0.6, 4
		p.Add(bars)
	}
	return nil
}

// A density plot gathers its points in a grid, so that its size has a bound.
const densityColumns, densityRows = 60, 36

func addDensity(p *plot.Plot, s *series, st style) error {
	left, right, top := slices.Min(s.xs), slices.Max(s.xs), slices.Max(s.ys)
	bottom := slices.Min(s.ys)
	var sums [densityColumns * densityRows]plotter.XYZ
	for i, x := range s.xs {
		column := int((x - left) / max(right-left, 1e-9) * (densityColumns - 1))
		row := int((s.ys[i] - bottom) / max(top-bottom, 1e-9) * (densityRows - 1))
		sum := &sums[row*densityColumns+column]
		sum.X, sum.Y, sum.Z = sum.X+x, sum.Y+s.ys[i], sum.Z+1
	}
	var areas plotter.XYZs
	var fullest float64
	for _, sum := range sums {
		if sum.Z > 0 {
			areas, fullest = append(areas, plotter.XYZ{X: sum.X / sum.Z, Y: sum.Y / sum.Z, Z: sum.Z}), max(fullest, sum.Z)
		}
	}
	dots, err := plotter.NewScatter(areas)
	if err != nil {
		return err
	}
	dots.GlyphStyleFunc = func(i int) draw.GlyphStyle {
		shade := st.colour
		shade.A = uint8(40 + 215*math.Sqrt(areas[i].Z/fullest))
		return draw.GlyphStyle{Color: shade, Radius: vg.Length(1.8), Shape: draw.BoxGlyph{}}
	}
	if p.Add(dots); left == right {
		return nil
	}
	offset, slope := stat.LinearRegression(s.xs, s.ys, nil, false)
	fit, err := plotter.NewLine(plotter.XYs{{X: left, Y: offset + slope*left}, {X: right, Y: offset + slope*right}})
	if err != nil {
		return err
	}
	least, most := p.Y.Min, p.Y.Max
	p.Add(fit)
	p.Y.Min, p.Y.Max = least, most // the points decide the axis, and the line is cut to it
	return nil
}
