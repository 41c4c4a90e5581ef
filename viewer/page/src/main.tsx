import { render } from "preact";
import { App } from "./app";
import "./styles/theme.css";
import "./styles/layout.css";
import "./styles/calls.css";
import "./styles/panels.css";
import "./styles/data.css";

render(<App />, document.body);
