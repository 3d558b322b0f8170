# Every category has the same number of prompts. Every answer must be complete, besides what expect asks.
chat:
  - prompt: My sourdough loaves come out dense, with a gummy line near the base. The starter doubles in about ten hours and my kitchen is cool. What should I change first, and how will I know that it worked?
  - prompt: I start a job next month that is fully remote, and I have only ever worked in an office. Give me a few habits for the first two weeks that will help colleagues get to know me.
  - prompt: We have two free days in a coastal town in November, with a six-year-old and rain forecast for both. Suggest a loose plan that does not cost much.
  - prompt: Explain why the moon shows phases as you would to a curious ten-year-old, and suggest one thing to try at home with a lamp.
  - prompt: A neighbour's hedge now blocks most of the light to my vegetable bed. We get on well and I want to keep it so. How should I raise it, and what could I offer?
  - prompt: I can run five kilometres without stopping and want to reach ten within three months, training three days a week. How should the weeks build up?
code:
  - prompt: Write a Python function merge_intervals that takes a list of (start, end) pairs and returns them merged and sorted. Touching intervals merge. Add type annotations and three asserts.
    expect: {contains: "def merge_intervals"}
  - prompt: Write a Go type named Cache that is a least-recently-used cache with generic keys and values, a fixed capacity, and Get and Put methods that are safe for concurrent use.
    expect: {contains: ["type Cache", "Get(", "Put("]}
  - prompt: Given tables customers(id, name) and orders(id, customer_id, placed_at, total), write one SQL query for each customer's largest order in 2024. Customers with no order that year must appear too.
    expect: {regex: "(?is)select.*from"}
  - prompt: Write a TypeScript function named retry that calls an async function up to n times with exponential backoff and jitter, and stops early when an AbortSignal fires.
    expect: {contains: ["retry", "AbortSignal"]}
  - prompt: Write a Rust function named parse_duration that turns text such as "1h30m" or "45s" into a std::time::Duration, and returns a helpful error for anything else. Use no crates.
    expect: {contains: "fn parse_duration"}
  - prompt: Write a POSIX shell script that prints the ten largest files under a folder given as its argument. It must cope with spaces in names and complain when the folder does not exist.
file_edit:
  - prompt: |
      Rename the parameter qty to quantity everywhere in this file. Reply with the whole file and nothing else.

      def line_total(price, qty, discount=0.0):
          if qty < 0:
              raise ValueError("qty must not be negative")
          return round(price * qty * (1 - discount), 2)

      def restock(levels, item, qty):
          levels[item] = levels.get(item, 0) + qty
          return levels[item]

      def can_ship(levels, item, qty):
          return levels.get(item, 0) >= qty
    expect: {contains: "def restock(levels, item, quantity)"}
  - prompt: |
      In this file, set the worker's replicas to 6 and leave the rest as it is. Reply with the whole file.

      web:
        image: shop-web:4.2
        replicas: 3
        port: 8080
        health: /healthz
      worker:
        image: shop-worker:4.2
        replicas: 2
        queues: [mail, invoices, thumbnails]
      scheduler:
        image: shop-worker:4.2
        replicas: 1
        timezone: UTC
    expect: {contains: ["replicas: 6", "timezone: UTC"]}
  - prompt: |
      This Go file reads past the end of its slice. Fix that and reply with the whole file.

      package series

      // Differences returns the change from each value to the next.
      func Differences(values []float64) []float64 {
          var changes []float64
          for i := 0; i < len(values); i++ {
              changes = append(changes, values[i+1]-values[i])
          }
          return changes
      }

      // Sum adds the values.
      func Sum(values []float64) (total float64) {
          for _, value := range values {
              total += value
          }
          return total
      }
    expect: {contains: ["func Differences", "func Sum"]}
  - prompt: |
      Replace every var in this file with const or let, whichever fits. Reply with the whole file.

      function groupByDay(events) {
        var groups = {};
        for (var i = 0; i < events.length; i++) {
          var day = events[i].time.slice(0, 10);
          if (!groups[day]) groups[day] = [];
          groups[day].push(events[i]);
        }
        var days = Object.keys(groups).sort();
        return days.map(function (day) { return { day: day, events: groups[day] }; });
      }
    expect: {contains: ["const groups", "let i"]}
  - prompt: |
      Change the colour #336699 to #225577 wherever it appears. Reply with the whole style sheet.

      body { margin: 0; font: 16px/1.5 sans-serif; color: #222222; }
      a { color: #336699; text-decoration: none; }
      a:hover { border-bottom: 1px solid #336699; }
      header { padding: 1rem 2rem; background: #336699; color: #ffffff; }
      table { width: 100%; border-collapse: collapse; }
      th { text-align: left; border-bottom: 2px solid #336699; }
      footer { padding: 2rem; color: #777777; }
    expect: {contains: "background: #225577"}
  - prompt: |
      Add a column email, of type TEXT and unique, after name in the members table. Reply with the whole file.

      CREATE TABLE members (
          id INTEGER PRIMARY KEY,
          name TEXT NOT NULL,
          joined_on DATE NOT NULL
      );
      CREATE TABLE loans (
          id INTEGER PRIMARY KEY,
          member_id INTEGER NOT NULL REFERENCES members (id),
          title TEXT NOT NULL,
          due_on DATE NOT NULL
      );
      CREATE INDEX loans_by_member ON loans (member_id);
    expect: {contains: ["email TEXT", "loans_by_member"]}
json:
  - prompt: Reply with JSON only. Give an array of the first twelve multiples of seven, starting with 7.
    expect: {json: [7, 14, 21, 28, 35, 42, 49, 56, 63, 70, 77, 84]}
  - prompt: 'Reply with JSON only. Turn this into an object with the keys order (a number), items (a number) and express (true or false): "Order 5512 has three items and goes by standard post."'
    expect: {json: {order: 5512, items: 3, express: false}}
  - prompt: 'Reply with JSON only. Give an object that maps each of these words to its number of letters: harbour, fig, lantern, oak, meadow, thistle.'
    expect: {json: {harbour: 7, fig: 3, lantern: 7, oak: 3, meadow: 6, thistle: 7}}
  - prompt: Reply with JSON only. Invent a soup recipe as an object with title (text), minutes (a whole number) and steps (an array of at least four texts).
    expect:
      schema:
        type: object
        required: [title, minutes, steps]
        properties: {title: {type: string}, minutes: {type: integer}, steps: {type: array, minItems: 4, items: {type: string}}}
  - prompt: |
      Reply with JSON only. Convert this table to an array of objects with the keys part and stock, where stock is a number.
      part,stock
      bolt,140
      hinge,32
      washer,900
      bracket,7
    expect: {json: [{part: bolt, stock: 140}, {part: hinge, stock: 32}, {part: washer, stock: 900}, {part: bracket, stock: 7}]}
  - prompt: Reply with JSON only. List the eight planets from the sun outwards as an array of objects with name (text) and position (a whole number from 1).
    expect:
      schema:
        type: array
        minItems: 8
        maxItems: 8
        items: {type: object, required: [name, position], properties: {name: {type: string}, position: {type: integer}}}
math:
  - prompt: A tank holds 840 litres and starts empty. One pipe adds 18 litres a minute while a leak loses 4. After how many minutes is it full? Show your working.
    expect: {regex: '\b60\b'}
  - prompt: What is the sum of all the multiples of 6 from 6 to 90? Show your working.
    expect: {regex: '\b720\b'}
  - prompt: In how many ways can a committee of 3 be chosen from 11 people if two particular people refuse to serve together? Show your working.
    expect: {regex: '\b156\b'}
  - prompt: A price rises by 25% and the new price then falls by 12%, ending at 385. What was it at first? Show your working.
    expect: {regex: '\b350\b'}
  - prompt: Find the smallest positive whole number that leaves 3 when divided by 5, 4 when divided by 7 and 2 when divided by 9. Show your working.
    expect: {regex: '\b263\b'}
  - prompt: A rectangle has a perimeter of 46 and a diagonal of 17. What is its area? Show your working.
    expect: {regex: '\b120\b'}
prose:
  - prompt: Write a story of about 300 words in which the keeper of a lost-property office finds the same umbrella handed in every Thursday.
  - prompt: Describe a fish market in the hour before dawn, in about 250 words, using sound and smell more than sight.
  - prompt: Write a 300-word notice telling a town's residents that its only footbridge will close for six weeks. Be plain and warm, and give them alternatives.
  - prompt: Argue in about 300 words that public libraries should lend tools. Take the strongest objection seriously.
  - prompt: Write a diary entry of about 250 words by someone on the last day of a winter at a remote weather station.
  - prompt: Write the 200-word wall text for a museum case that holds a single, much-mended wool sock from a medieval harbour.
reasoning:
  - prompt: Four boxes stand in a row, one each of red, blue, green and white. The green box is immediately left of the white. The red box is at neither end. The blue box is somewhere right of the white. Give the order from left to right, separated by commas, and explain.
    expect: {regex: '(?i)green\W+white\W+red\W+blue'}
  - prompt: The day before yesterday was the day after Saturday. What day will it be 17 days from today? Explain.
    expect: {regex: '(?i)friday'}
  - prompt: Task A takes 3 hours. B takes 5 and C takes 2, and both need A done. D takes 6 and needs C. E takes 4 and needs B and D. With as many workers as you like, what is the least number of hours for all five? Explain.
    expect: {regex: '\b15\b'}
  - prompt: A drawer holds 9 black, 7 grey and 5 brown socks. In the dark, how many must you take to be sure of two grey ones? Explain.
    expect: {regex: '(?i)\b(16|sixteen)\b'}
  - prompt: A shop saw that customers who use its app spend twice as much as those who do not, and concludes that moving everyone to the app will double its sales. What is wrong with this, and what experiment would settle it?
  - prompt: You have jugs of 7 and 4 litres, with no marks, and a tap. Give a short sequence of steps that leaves exactly 6 litres in the larger, stating what each jug holds after each step.
summarization:
  - prompt: |
      Summarise this incident report in three sentences.

      At 09:12 the checkout service began to return errors for about a third of requests. The engineer on call first suspected the morning's release and rolled it back at 09:31, with no effect. At 09:48 a second engineer noticed that one of three database replicas had filled its disk with audit logs, whose rotation had been switched off during a migration in March and never restored. The load balancer still considered the replica healthy, because its check only opened a connection. The replica was removed at 09:55 and errors stopped within a minute. About 2,100 orders failed, of which 1,400 were placed again the same day. The team will restore rotation, alert on disk use, and make the health check run a query.
  - prompt: |
      List the decisions and the open questions in these minutes.

      The allotment society met on Tuesday with nineteen members present. The treasurer reported that the water bill had risen by 40% and that reserves would last two more years at this rate. After some debate, members voted by twelve to seven to raise the yearly rent by five pounds. A proposal to ban sprinklers was put off until someone can find out how much they use. The shed roof will be mended in April by volunteers. The waiting list stands at thirty-one, and several members asked whether plots left untended for a year should be halved; the secretary will check what the lease allows. Nobody has yet offered to run the autumn show.
  - prompt: |
      Summarise this study for a general reader in under 80 words, keeping its main caveat.

      Researchers compared summer temperatures on 64 residential streets in one city over three years. Streets with more than 40% tree cover were on average 2.3 degrees cooler at mid-afternoon than streets with under 10%, and the gap grew to 3.5 degrees during heat waves. At night the difference almost vanished, and on narrow streets dense canopies slightly slowed cooling. Broad-leaved species did better than conifers. The authors note that leafier streets also tended to have larger gardens and less traffic, which they could only partly adjust for, and that no street was measured before and after planting.
  - prompt: |
      Write a two-line handover note from this support thread.

      The customer wrote on Monday that her thermostat drops off the network every night. Support asked her to restart it, which did not help. On Wednesday she sent logs showing that it disconnects at 02:00 exactly. Support asked about her router, and she found that it changes channel automatically at that hour. Fixing the channel stopped the drops for two nights, but she does not want to leave it so, because her other devices became slower. Engineering confirmed that firmware 3.1 fails to rescan after a channel change and that 3.2, due in a fortnight, corrects it. She has asked to join the beta and is waiting for a reply.
  - prompt: |
      Give the three points of this policy that an employee most needs to know.

      Travel must be booked through the company's agent at least fourteen days ahead, unless a director agrees otherwise in writing. Rail is expected for journeys under five hours. Economy class applies to all flights, though staff may pay for an upgrade themselves. Hotels are capped at 140 a night, or 200 in capital cities. Meals are repaid against receipts up to 45 a day, and alcohol is never repaid. Claims must arrive within thirty days of return; later claims are refused without exception. Staff who add private days to a trip bear any extra cost and are not insured for those days.
  - prompt: |
      Write a headline and a one-paragraph summary of this article.

      The island's ferry will be replaced next spring by a battery-powered vessel, the harbour board said on Friday. The new boat carries 180 passengers and 24 cars, six more cars than the present one, and will charge for twelve minutes at each end of its half-hour crossing. That pause means one fewer sailing a day, which shop owners fear will cost them evening trade. The board expects to save a third of its running costs and has promised to freeze fares for three years. The old ferry, built in 1987, will be kept for a year as a reserve, since the island's power cable has failed twice in the last decade.
