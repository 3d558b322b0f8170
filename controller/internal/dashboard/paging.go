package dashboard

import (
	"net/url"
	"strconv"
	"strings"
)

// paged is one page of a list. A link is empty where it would lead nowhere.
type paged[T any] struct {
	Items []T
	// From and To count from 1.
	From, To, Total             int
	First, Previous, Next, Last string
	// This is the query that keeps a list at this page.
	This string
}

// pageOf takes the page's number from a parameter of the query. One that is out of range gives the nearest page.
func pageOf[T any](all []T, size int, query url.Values, parameter string) paged[T] {
	last := max(1, (len(all)+size-1)/size)
	// What is no number counts as zero.
	asked, _ := strconv.Atoi(query.Get(parameter))
	number := max(1, min(asked, last))
	start := (number - 1) * size
	end := min(start+size, len(all))
	link := func(number int) string { return linkWith(query, parameter, strconv.Itoa(number)) }

	p := paged[T]{Items: all[start:end], From: start + 1, To: end, Total: len(all)}
	if number > 1 {
		p.This = link(number)
		p.First = link(1)
		p.Previous = link(number - 1)
	}
	if number < last {
		p.Next = link(number + 1)
		p.Last = link(last)
	}
	return p
}

// linkWith leads to the same page, with other values for one parameter.
func linkWith(query url.Values, parameter string, values ...string) string {
	changed := url.Values{parameter: values}
	for name, kept := range query {
		if name != parameter {
			changed[name] = kept
		}
	}
	return "?" + changed.Encode()
}

// queryOf keeps the parameters that a page knows and that have a value, so that its links carry nothing else.
func queryOf(address *url.URL, known ...string) url.Values {
	given := address.Query()
	query := url.Values{}
	for _, name := range known {
		for _, value := range given[name] {
			if value = strings.TrimSpace(value); value != "" {
				query.Add(name, value)
			}
		}
	}
	return query
}
