
// Strings among `children` become text, never markup.
function element(tag, className, ...children) {
  const result = document.createElement(tag);
  if (className) result.className = className;
  result.append(...children);
  return result;
}

// Lines of text, of which only those in sight are in the document. A row is {kind, text, number},
// or a fold, which has `rows` and opens on a click.
class Listing {
  static lineHeight = 16;
  static signs = { added: "+ ", removed: "- " };

  constructor(pane) {
    this.pane = pane;
    this.rows = [];
    this.extent = element("div");
    this.window = element("div", "window");
    pane.addEventListener("scroll", () => this.render());
    new ResizeObserver(() => this.render()).observe(pane);
  }

  show(rows, firstInSight = 0) {
    this.rows = rows;
    this.pane.replaceChildren(this.window, this.extent);
    this.extent.style.height = `${rows.length * Listing.lineHeight}px`;
    this.pane.scrollTop = firstInSight * Listing.lineHeight;
    this.render();
  }

  showMessage(text) {
    this.rows = [];
    this.pane.replaceChildren(element("p", "empty", text));
  }

  render() {
    // Rendered lines stay as they are over this much scrolling, and so does a selection.
    const margin = 200;
    const top = Math.floor(this.pane.scrollTop / Listing.lineHeight / margin) * margin;
    const first = Math.max(0, top - margin);
    const end = top + 2 * margin + Math.ceil(this.pane.clientHeight / Listing.lineHeight);
    const [rows, oldFirst, oldEnd] = this.rendered ?? [];
    if (rows === this.rows && first === oldFirst && end === oldEnd) return;
    this.rendered = [this.rows, first, end];
    this.window.style.top = `${first * Listing.lineHeight}px`;
    this.window.replaceChildren(...this.rows.slice(first, end).map((row) => this.line(row)));
  }

  line(row) {
    const line = element("div", `line ${row.kind}`);
    line.dataset.number = row.number ?? "";
    if (row.rows) {
      line.append(`  ... ${row.text} (${row.rows.length} lines)`);
      line.onclick = () => {
        const rows = this.rows.flatMap((other) => (other === row ? row.rows : other));
        this.show(rows, this.pane.scrollTop / Listing.lineHeight);
      };
    } else {
      const [code, ...citation] = row.text.split(/(?= @ ")/);
      line.append(Listing.signs[row.kind] ?? "  ", code, element("span", "", citation.join("")));
    }
    return line;
  }
}
