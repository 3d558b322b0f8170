package canary

// capitals are those that SmolLM2-135M-Instruct gets right at both 16 and 8 bits. They last for eight blocks.
var capitals = []struct{ country, city string }{
	{"Japan", "Tokyo"}, {"France", "Paris"}, {"Italy", "Rome"}, {"Germany", "Berlin"}, {"Spain", "Madrid"},
	{"Russia", "Moscow"}, {"China", "Beijing"}, {"Egypt", "Cairo"}, {"Greece", "Athens"}, {"Portugal", "Lisbon"},
	{"Ireland", "Dublin"}, {"Norway", "Oslo"}, {"Sweden", "Stockholm"}, {"Denmark", "Copenhagen"},
	{"Finland", "Helsinki"}, {"Poland", "Warsaw"}, {"Hungary", "Budapest"}, {"Belgium", "Brussels"},
	{"the Netherlands", "Amsterdam"}, {"Thailand", "Bangkok"}, {"South Korea", "Seoul"}, {"Peru", "Lima"},
	{"Cuba", "Havana"}, {"Kenya", "Nairobi"}, {"Iran", "Tehran"}, {"Iraq", "Baghdad"}, {"Argentina", "Buenos Aires"},
	{"Chile", "Santiago"}, {"Canada", "Ottawa"}, {"Australia", "Canberra"}, {"England", "London"},
	{"Scotland", "Edinburgh"}, {"Wales", "Cardiff"}, {"the Czech Republic", "Prague"}, {"the Philippines", "Manila"},
	{"Vietnam", "Hanoi"}, {"Afghanistan", "Kabul"}, {"Pakistan", "Islamabad"}, {"Bangladesh", "Dhaka"},
	{"Nepal", "Kathmandu"}, {"Syria", "Damascus"}, {"Lebanon", "Beirut"}, {"Saudi Arabia", "Riyadh"},
	{"Ethiopia", "Addis Ababa"}, {"Ghana", "Accra"}, {"Venezuela", "Caracas"}, {"Romania", "Bucharest"},
	{"Bulgaria", "Sofia"}, {"Serbia", "Belgrade"}, {"Croatia", "Zagreb"}, {"Taiwan", "Taipei"},
	{"Malaysia", "Kuala Lumpur"}, {"Jordan", "Amman"}, {"Uganda", "Kampala"}, {"Senegal", "Dakar"},
	{"Uruguay", "Montevideo"}, {"Latvia", "Riga"}, {"Estonia", "Tallinn"}, {"Lithuania", "Vilnius"}, {"Qatar", "Doha"},
	{"Libya", "Tripoli"}, {"Cambodia", "Phnom Penh"}, {"the United States", "Washington"}, {"Slovenia", "Ljubljana"},
}

// An open prompt is a task with a subject.
var (
	tasks = []string{
		"Write a short story about %s.", "Explain what a child should know about %s.", "Write a poem about %s.",
		"Give three interesting facts about %s.", "Describe a day spent learning about %s.",
		"Write a letter to a friend about %s.", "Why do people care about %s?", "Write a news report about %s.",
	}
	subjects = []string{
		"rivers", "bread", "the moon", "bicycles", "volcanoes", "libraries", "bees", "winter", "old maps", "trains",
		"the ocean", "chess", "gardens", "electricity", "deserts", "music", "bridges", "sleep", "forests", "computers",
		"rain", "money", "whales", "clocks",
	}
)

// fillerSentences have only words that any tokenizer keeps whole, so each takes sentenceTokens with its full stop.
var fillerSentences = []string{
	"The road is long.", "The water is cold.", "The night is dark.", "The house is old.", "The day is warm.",
	"The tree is tall.", "The room is small.",
}

const sentenceTokens = 5
