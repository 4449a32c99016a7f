import { useEffect, useState } from "react";
import all from "../../posts.json";

export const getStaticPaths = () => ({ paths: all.map((post) => `/posts/${post.id}`), fallback: false });
export const getStaticProps = ({ params }) => ({ props: { post: all[params.id - 1] } });

// Every other post is drawn only in the browser, so that its export holds nothing but its state.
export default function Post({ post }) {
  const [isShown, show] = useState(post.id % 2 === 0);
  useEffect(() => show(true), []);
  if (!isShown) return null;
  return (
    <article>
      <h1>{post.title}</h1>
      <p>By {post.author}, <time>{post.date}</time></p>
      <p>{post.text}</p>
    </article>
  );
}
