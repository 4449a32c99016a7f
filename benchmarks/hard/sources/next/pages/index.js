import Head from "next/head";
import Link from "next/link";
import { useState } from "react";
import all from "../posts.json";

// The export holds three links. React shows the others when the button is pressed.
export default function Home() {
  const [shown, setShown] = useState(3);
  return (
    <main>
      <Head><title>Shore notes</title></Head>
      <h1>Shore notes</h1>
      {all.slice(0, shown).map((post) => (
        <h2 key={post.id}><Link href={`/posts/${post.id}`}>{post.title}</Link></h2>
      ))}
      {shown < all.length && <button onClick={() => setShown(shown + 3)}>Load more</button>}
    </main>
  );
}
