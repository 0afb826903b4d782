# All that this assistant may say and do. Edit it, run `pmem check .`, and train again.

replies:
  # A reply with examples of what it answers. Five or more for each work best.
  hours:
    say: Our restaurants are open from noon to 11 pm, every day.
    asked_as:
      - When are you open?
      - What are the opening hours?
      - How late do you serve?
      - Are you open on Sundays?
      - What time do you close?
  dogs:
    say: Dogs are welcome at all of our restaurants.
    asked_as:
      - Can I bring my dog?
      - Are pets allowed?
      - Is it dog friendly?
      - We have a puppy, is that OK?
      - Do you let animals in?

  # {item.…} is a cell of kb.csv, in the row that is being talked about.
  offer:
    say: How about {item.name}? A meal there is about ${item.price}.
  address:
    say: "{item.name} is at {item.address}."
    asked_as:
      - Where is it?
      - What's the address?
      - How do I find it?
      - Which street is that on?
      - Where are they located?
  price:
    say: A meal at {item.name} is about ${item.price}.
    asked_as:
      - How much is it?
      - Is it expensive?
      - What does it cost?
      - What are the prices like?
      - Can I afford it?

  confirm_table:
    say: A table for {people} at {item.name}, on {date:long} at {time:7 pm}. Shall I book it?
    confirms: book_table
  booked:
    say: Your table is booked. Your reference is {book_table.reference}.
    when: {after: book_table, outcome: succeeded}

tools:
  # Its parameters are columns of kb.csv, so it searches that, and needs no function.
  find_restaurant:
    confirm: false
    asked_as:
      - I'm looking for a restaurant
      - Where can we eat tonight?
      - I'd like to book a table
      - Do you have anything {cuisine}?
      - I feel like {cuisine} food
      - Find me a place in {area}
      - We want {cuisine} in {area}
    parameters:
      cuisine: {ask: "What kind of food would you like?"}
      area: {required: false}

  # Its function is in tools.py, and runs only after the user's yes.
  book_table:
    confirm: true
    asked_as:
      - Book it
      - Can you reserve a table there?
      - Book it for {people} people
      - Get us a table on {date} at {time}
      - A table for {people}, please
    parameters:
      restaurant: {from: item.name}
      date: {type: date, ask: "Which day?"}
      time: {type: time, ask: "At what time?"}
      people: {type: number, ask: "For how many people?"}
    returns: {reference: T4821}

synonyms:
  Italian: [pizza, pasta]
  Japanese: [sushi, ramen]

repairs:
  hello: Hello! I can find you a restaurant and book a table.
