package main

import (
	"context"
	_ "embed"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"regexp"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"
)

var tryThis = flag.String("try", "", "a script to run last on the desktop, whose text is printed too")

//go:embed layout.js
var measureLayout string

// paperWidth is A4 less the report's margins, in CSS pixels.
const paperWidth = 703

// setting is a way to meet a report.
type setting struct {
	screen
	scriptless bool
}

var settings = []setting{
	{screen: screen{name: "scriptless", scheme: "light", width: 1200}, scriptless: true},
	{screen: screen{name: "paper", scheme: "dark", width: paperWidth, media: "print"}, scriptless: true},
	{screen: screens[1]},
	{screen: screens[0]},
}

// layout is what layout.js finds.
type layout struct {
	Unseen      []string `json:"unseen"`
	Cut         []string `json:"cut"`
	Overlapping []string `json:"overlapping"`
	DecisionEnd float64  `json:"decision_end"`
}

type reportView struct {
	view
	layout
	Tried string `json:"tried"`
	// Pages counts the sheets of A4, on paper.
	Pages int `json:"pages"`
}

func inspectReport(ctx context.Context, address string, events *recorder) (err error) {
	var views []reportView
	for _, s := range settings {
		v, err := s.inspect(ctx, address)
		if err != nil {
			return fmt.Errorf("%s: %w", s.name, err)
		}
		v.Screen = s.name
		v.activity = events.take()
		views = append(views, v)
	}
	if *tryThis != "" {
		if views[len(views)-1].Tried, err = chromedp.Run(ctx, chromedp.Evaluate[string](*tryThis)); err != nil {
			return err
		}
	}
	return json.NewEncoder(os.Stdout).Encode(views)
}

func (s setting) inspect(ctx context.Context, address string) (v reportView, err error) {
	scripts := emulation.SetScriptExecutionDisabledParams{Value: s.scriptless}
	if _, err := chromedp.Call(ctx, emulation.SetScriptExecutionDisabled, scripts); err != nil {
		return v, err
	}
	if v.view, err = s.look(ctx, address); err != nil {
		return v, err
	}
	v.layout, err = chromedp.Run(ctx, chromedp.Evaluate[layout](measureLayout))
	if err == nil && s.media == "print" {
		v.Pages, err = printPages(ctx)
	}
	return v, err
}

var pdfPage = regexp.MustCompile(`/Type /Page\b`)

func printPages(ctx context.Context) (int, error) {
	printed, err := chromedp.Call(ctx, page.PrintToPDF, page.PrintToPDFParams{PaperWidth: 8.27, PaperHeight: 11.69})
	if err == nil && *pictures != "" {
		err = os.WriteFile(*pictures+".pdf", printed.Data, 0o644)
	}
	return len(pdfPage.FindAll(printed.Data, -1)), err
}
